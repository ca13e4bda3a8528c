"""The linear algebra of a probe, on plain arrays [sample, feature]."""

import numpy as np
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.utils.extmath import randomized_svd

FOLDS = 4
PENALTIES = np.logspace(-1, 4, 6)
FAINTEST = 1e-4  # Of the largest deviation. Standardising a fainter feature would make rounding error a signal.
MOST_FEATURES = 512  # A fit takes time as the cube of their number.
COMPONENTS = 256  # They stand for a variable that has more.
LEAST_LEFT = 0.01  # Of the target's variance. If the baselines leave less, it cannot be told apart from them.


def held_out_score(features: np.ndarray, labels: np.ndarray, episode: np.ndarray) -> float:
    """R² or accuracy, where no sample is predicted from its own `episode`."""
    guess = cross_val_predict(_ridge(labels), features, labels, groups=episode, cv=GroupKFold(FOLDS))
    if labels.dtype.kind in "fiu":
        return float(r2_score(labels, guess, multioutput="variance_weighted"))
    return float(accuracy_score(labels, guess))


def standardised(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features in units of their deviations, and those. No label is used, so none can leak."""
    centred = features - features.mean(0, np.float64).astype(features.dtype)
    deviation = centred.std(0)
    scale = np.maximum(deviation, FAINTEST * deviation.max() or 1)
    return np.divide(centred, scale, out=centred), scale.astype(np.float64)


def reduced(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers that a probe reads, and their axes [number, feature]: of many features, the principal components."""
    if features.shape[1] <= MOST_FEATURES:
        return features.astype(np.float64), np.eye(features.shape[1])
    left, sizes, axes = randomized_svd(features, COMPONENTS, n_iter=1, random_state=0)
    return (left * sizes).astype(np.float64), axes.astype(np.float64)


def steering_direction(features: np.ndarray, labels: np.ndarray, baselines: np.ndarray) -> np.ndarray:
    """How the features move when the target rises and the baselines stay, scaled to raise the probe's reading by 1.

    The probe's own weights would not do: they are what reads the target best, and so point wherever there is least
    noise, not along the code (Haufe et al. 2014). It is 0 if the probe reads nothing.
    """
    centred = labels - labels.mean()
    left = centred - baselines @ np.linalg.lstsq(baselines, centred)[0]
    pattern = (left if left.var() > LEAST_LEFT * centred.var() else centred) @ features
    reading = _ridge(labels).fit(features, labels).coef_ @ pattern
    return pattern / reading if reading else 0 * pattern


def _ridge(labels: np.ndarray) -> RidgeCV | RidgeClassifierCV:
    return (RidgeCV if labels.dtype.kind in "fiu" else RidgeClassifierCV)(PENALTIES)
