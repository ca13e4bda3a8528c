"""Does the n-gram model count, and how far from Bayes is it?"""

import pandas as pd
from cells import PUBLISHED
from shelf import draw, kept

import ntm_probe

RECORDING = PUBLISHED / "ngrams" / "ntm-lstm"


def histories() -> pd.DataFrame:
    examined = ntm_probe.examine(RECORDING, "ngram-counter")
    draw("counting", ntm_probe.plot_claim(examined, "ngram-counter"))
    return examined.seeds


def gap_to_bayes() -> pd.DataFrame:
    gap = ntm_probe.compare_to_bayes(RECORDING)
    draw("counting-bayes", ntm_probe.plot_bayes(gap))
    return gap.drop_dims("seed").to_dataframe().reset_index()


kept("counting", histories)
kept("counting-bayes", gap_to_bayes)
