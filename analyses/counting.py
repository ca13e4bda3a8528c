"""Does the n-gram model count, and how far from Bayes is it?"""

from study import keep, published

import ntm_probe

examined = ntm_probe.examine(published("ngrams"), "ngram-counter")
gap = ntm_probe.compare_to_bayes(published("ngrams"))

keep("counting", examined.seeds.assign(excess_cost=gap["excess_cost"].isel(group=0).values))
keep("counting", ntm_probe.plot_claim(examined, "ngram-counter"))
keep("counting-bayes", gap.drop_dims("seed").to_dataframe().reset_index())
keep("counting-bayes", ntm_probe.plot_bayes(gap))
