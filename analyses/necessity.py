"""Are shift, sharpening and location addressing necessary for copy: in a trained model, and for learning?"""

from study import keep, published, recorded

import ntm_probe

MECHANISMS, SIZES = ["shift", "sharpen", "location"], {"length": [20, 120]}

keep("necessity-ablated", ntm_probe.ablate(published("copy"), MECHANISMS, at=SIZES, per_seed=True))
keep("necessity-ablated", ntm_probe.plot_ablations(ntm_probe.ablate(published("copy"), MECHANISMS, at=SIZES)))

# With a constant memory, rows that no head has reached by location stay alike, so failure would prove nothing.
# Restarts are off, so that a slow learner is not cut short.
grid = {"without": ["none", *MECHANISMS], "initial_memory": ["constant", "random"]}
retrained = ntm_probe.evaluate(recorded("copy", name="retrained", set={"restart_after": 0}, vary=grid), at=SIZES)
keep("necessity-retrained", retrained)
keep("necessity-retrained", ntm_probe.plot_evaluation(retrained, "wrong_share"))
