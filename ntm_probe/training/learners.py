"""The seeds of one job as an engine trains them: with their whole memory and, if the recipe has one, a small one."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from ntm_probe.engines.choice import make_learner
from ntm_probe.tasks import Episodes
from ntm_probe.training.settings import Settings


class Learners:
    """`whole` holds the parameters and the gradient. `small` is lent the one, and hands back the other."""

    def __init__(self, settings: Settings, seeds: Sequence[int], engine: str, device: str) -> None:
        assert settings.training is not None
        self.training, locations = settings.training, settings.small_memory
        self.whole = make_learner([settings.build(seed).to(device) for seed in seeds], engine)
        self.small = None
        if locations:
            self.small = make_learner([settings.build(seed).resized(locations).to(device) for seed in seeds], engine)

    def gradients(self, episodes: Sequence[Episodes]) -> Iterator[Tensor]:
        """As `Learner.gradients`, with the two memories in turn. In longer turns, a model would forget the other."""
        batch = self.training.batch
        if self.small is None:
            yield from self.whole.gradients(episodes, batch)
            return
        turns = self.training.turns_of_whole_memory(len(episodes[0]) // batch)
        split = sum(turns) * batch
        with_whole = self.whole.gradients([own[:split] for own in episodes], batch)
        with_small = self.small.gradients([own[split:] for own in episodes], batch)
        for is_whole in turns:
            if is_whole:
                yield next(with_whole)
            else:
                self.small.parameters.copy_(self.whole.parameters)
                cost = next(with_small)
                self.whole.gradient.copy_(self.small.gradient)
                yield cost
