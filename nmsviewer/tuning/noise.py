"""How far a figure may move on other images, judged by its scatter between units of images."""

import re

import numpy as np

from nmsviewer.model import Array, Dataset
from nmsviewer.tuning.bootstrap import resampling_units

MIN_UNITS = 5
"""With fewer units, their scatter says nothing."""

_OPTIMISM, _OPTIMISM_BY_CLASS = 0.42, 0.7
"""The best of many cells looks better than it is, by about this many standard errors. Scores for
k classes add the second figure times the root of k. Both were set by benchmarks/floors.py."""

_NUMBER = re.compile(r"[-_ ./]?\d+(\.\w+)?$")


def named_groups(dataset: Dataset) -> tuple[list[str], Array]:
    """Return the groups that the images' names plainly form, and each image's group.

    `MOT17-04_000007.jpg` is in the group `MOT17-04`. Unless there are several groups, with two
    images each on average, there are none.
    """
    prefixes = [_NUMBER.sub("", image.name) for image in dataset.images]
    names, group = np.unique(prefixes, return_inverse=True)
    return (names.tolist() if 1 < len(names) <= len(dataset) / 2 else []), group


def independent_units(dataset: Dataset, objects: Array) -> tuple[Array, str]:
    """Return the unit of each image, from 0, and what to call the units.

    One camera's images share their errors, so where there are enough groups each is one unit.
    """
    names, group = named_groups(dataset)
    if names and len(np.unique(group[objects > 0])) >= MIN_UNITS:
        return group, "groups"
    unit = resampling_units(dataset)
    return unit, "runs of frames" if unit[-1] + 1 < len(dataset) else "images"


def lower_bound(successes: Array, trials: Array, risk: float, own_scores: int) -> Array:
    """Return, for each column, a share that as many new units fall below with probability `risk`.

    The rows are units. The bound is Wilson's, at the number of independent trials that would
    scatter as much as the units do. `own_scores` classes had their scores chosen on these units.
    """
    from scipy.special import stdtrit

    trials = np.broadcast_to(trials, successes.shape).astype(float)
    total = np.maximum(trials.sum(axis=0), 1)
    share = successes.sum(axis=0) / total
    # Kish's effective number of units: a few crowded images tell less than many even ones.
    units = np.maximum(total**2 / np.maximum(np.square(trials).sum(axis=0), 1), 2)
    scatter = np.square(successes - share * trials).sum(axis=0) * units / (units - 1)
    size = total / np.maximum(scatter / np.maximum(total * share * (1 - share), 1e-12), 1)
    degrees, place = np.unique(np.rint(units) - 1, return_inverse=True)
    # The new set is as noisy as this one, which doubles the variance of their difference.
    z = np.sqrt(2) * stdtrit(degrees, 1 - risk)[place]
    z += _OPTIMISM + _OPTIMISM_BY_CLASS * np.sqrt(own_scores)
    margin = z * np.sqrt(share * (1 - share) / size + (z / size / 2) ** 2)
    bound: Array = np.maximum((share + z * z / size / 2 - margin) / (1 + z * z / size), 0)
    return bound


def within_noise_of(values: Array, column: int) -> Array:
    """Return which columns of (units, choices) exceed `column` by a standard error at most."""
    units, excess = len(values), values - values[:, [column]]
    if units < MIN_UNITS:
        return np.asarray(excess.sum(axis=0) <= 0)
    error = excess.std(axis=0, ddof=1) / np.sqrt(units)
    return np.asarray(excess.mean(axis=0) <= error)
