"""The linear algebra of a probe, on plain arrays [sample, feature]."""

import numpy as np
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold
from sklearn.utils.extmath import randomized_svd

FOLDS = 4
PENALTIES = np.logspace(-1, 7, 9)
FAINTEST = 1e-4  # Of the largest deviation. Standardising a fainter feature would make rounding error a signal.
MOST_FEATURES = 512  # A fit takes time as the cube of their number.
COMPONENTS = 256  # They stand for a variable that has more.
RANGES = 10
LEAST_LEFT = 0.01  # Of the target's variance. If the baselines leave less, it cannot be told apart from them.


def held_out_score(features: np.ndarray, labels: np.ndarray, episode: np.ndarray) -> float:
    """R² or accuracy, where no sample is predicted from its own `episode`. Categories are fitted as ±1 for each."""
    if labels.dtype.kind in "fiu":
        guess = Ridge(features, labels.reshape(len(labels), -1), episode).held_out()
        return float(r2_score(labels, guess, multioutput="variance_weighted"))
    _, category = np.unique(labels, return_inverse=True)
    guess = Ridge(features, np.where(category[:, None] == np.arange(category.max() + 1), 1, -1), episode).held_out()
    return float((guess.argmax(1) == category).mean())


class Ridge:
    """Ridge regression whose penalty is chosen on other episodes.

    scikit-learn's quick choice leaves out one step at a time. The rest of its episode then gives the answer away, and
    a probe of a large variable learns the episodes by heart.
    """

    def __init__(self, features: np.ndarray, labels: np.ndarray, episode: np.ndarray) -> None:
        self.x, self.y = features, labels.astype(np.float64)
        self.folds = [samples for _, samples in GroupKFold(FOLDS).split(features, groups=episode)]
        self._products = [(self.x[fold].T @ self.x[fold], self.x[fold].T @ self.y[fold]) for fold in self.folds]
        self._fits: dict[frozenset[int], tuple[np.ndarray, np.ndarray]] = {}

    def held_out(self) -> np.ndarray:
        """[sample, label]: each fold as the other folds predict it."""
        guess = np.zeros_like(self.y)
        for fold, samples in enumerate(self.folds):
            others = frozenset(range(FOLDS)) - {fold}
            guess[samples] = self._predict(others, fold)[self._best_penalty(others)]
        return guess

    def weights(self) -> np.ndarray:
        """[feature, label], from all the samples."""
        folds = frozenset(range(FOLDS))
        return self._fit(folds)[0][self._best_penalty(folds)]

    def _best_penalty(self, folds: frozenset[int]) -> int:
        errors = (self._predict(folds - {fold}, fold) - self.y[self.folds[fold]] for fold in folds)
        return int(np.argmin(sum(np.square(error).sum((1, 2)) for error in errors)))

    def _predict(self, fitted: frozenset[int], fold: int) -> np.ndarray:
        """[penalty, sample, label]"""
        weights, intercept = self._fit(fitted)
        return self.x[self.folds[fold]] @ weights + intercept[:, None]

    def _fit(self, folds: frozenset[int]) -> tuple[np.ndarray, np.ndarray]:
        """The weights [penalty, feature, label] and intercepts. One eigendecomposition serves every penalty."""
        if folds not in self._fits:
            samples = np.concatenate([self.folds[fold] for fold in folds])
            x_mean, y_mean = self.x[samples].mean(0), self.y[samples].mean(0)
            xx = sum(self._products[fold][0] for fold in folds) - len(samples) * np.outer(x_mean, x_mean)
            xy = sum(self._products[fold][1] for fold in folds) - len(samples) * np.outer(x_mean, y_mean)
            sizes, axes = np.linalg.eigh(xx)
            weights = axes @ (axes.T @ xy / (sizes + PENALTIES[:, None])[..., None])
            self._fits[folds] = weights, y_mean - x_mean @ weights
        return self._fits[folds]


def standardised(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features in units of their deviations, and those. No label is used, so none can leak.

    Many features share one unit, or the blank rows of a memory would count for as much as the written ones.
    """
    centred = features - features.mean(0, np.float64).astype(features.dtype)
    deviation = centred.std(0)
    faintest = deviation.max() if len(deviation) > MOST_FEATURES else FAINTEST * deviation.max()
    scale = np.maximum(deviation, faintest or 1)
    return np.divide(centred, scale, out=centred), scale.astype(np.float64)


def reduced(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers that a probe reads, and their axes [number, feature]: of many features, the principal components."""
    if features.shape[1] <= MOST_FEATURES:
        return features.astype(np.float64), np.eye(features.shape[1])
    left, sizes, axes = randomized_svd(features, COMPONENTS, n_iter=1, random_state=0)
    return (left * sizes).astype(np.float64), axes.astype(np.float64)


def steering_direction(
    features: np.ndarray, labels: np.ndarray, baselines: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """How the features move when the target rises and the baselines stay, scaled to raise the probe's reading by 1.

    The probe's own `weights` would not do: they are what reads the target best, and so point wherever there is least
    noise, not along the code (Haufe et al. 2014). It is 0 if the probe reads nothing.
    """
    # A code is seldom quite straight, so each part of the target's range counts alike, however rare it is.
    part = np.digitize(labels, np.histogram_bin_edges(labels, RANGES)[1:-1])
    weight = np.bincount(part)[part] ** -0.5
    target, known = weight * labels, weight[:, None] * np.c_[np.ones(len(labels)), baselines]
    centred, left = (target - given @ np.linalg.lstsq(given, target)[0] for given in (known[:, :1], known))
    pattern = weight * (left if left @ left > LEAST_LEFT * centred @ centred else centred) @ features
    reading = weights @ pattern
    return pattern / reading if reading else 0 * pattern
