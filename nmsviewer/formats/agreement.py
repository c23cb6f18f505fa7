"""Signs that the candidates and the truth mean different things by their boxes or classes."""

from collections.abc import Iterator

import numpy as np

from nmsviewer.formats.rows import corners_of
from nmsviewer.model import Array, Dataset
from nmsviewer.model.arrays import to_xywh
from nmsviewer.model.geometry import overlaps

_OBJECTS, _CANDIDATES = 100, 300
"""How many of each image's are compared."""


def disagreements(sample: list[Dataset]) -> list[str]:
    """Each of `sample` is one image. Classes are compared only where the boxes agree."""
    return _displaced(sample) or list(_mismatched(sample))


def _displaced(sample: list[Dataset]) -> list[str]:
    """Whether the two sides meet, and would meet far better were one's corners its centres."""
    sides = [_compared(image) for image in sample]
    objects = sum(len(real) for real, _ in sides)
    covered = sum(_covered(real, found) for real, found in sides)
    if_centred = {
        "candidates": sum(_covered(real, _on_corners(found)) for real, found in sides),
        "truth": sum(_covered(_on_corners(real), found) for real, found in sides),
    }
    role = max(if_centred, key=if_centred.__getitem__)
    if if_centred[role] > max(2 * covered, objects / 2):
        return [
            f"The boxes of the {role} lie half their size too far right and down. If their x and y "
            f"are centres, pass --{role}-columns with cx and cy."
        ]
    if objects >= 10 and not covered:
        return [
            "Among the images checked, no candidate covers any object. Check that both have "
            "the same units and order of columns, and are of the same images."
        ]
    return []


def _compared(image: Dataset) -> tuple[Array, Array]:
    assert image.truth is not None
    return image.truth.boxes[:_OBJECTS], image.candidates.boxes[:_CANDIDATES]


def _covered(real: Array, found: Array) -> int:
    return int(np.count_nonzero((overlaps(real, found) >= 0.5).any(axis=1)))


def _on_corners(boxes: Array) -> Array:
    """Boxes of the same sizes, centred on the top left corners of these."""
    return corners_of(to_xywh(boxes), "centred")


def _mismatched(sample: list[Dataset]) -> Iterator[str]:
    """Compares each object's class with that of the best box on it."""
    pairs = [_classes_on_objects(image) for image in sample]
    real, found = (np.concatenate(side) for side in zip(*pairs, strict=True))
    if not len(real):
        return
    classes = sample[0].classes
    ids = np.array(classes.ids)
    real, found = ids[real], ids[found]
    named = [
        id for id, name in zip(classes.ids, classes.names, strict=True) if name != f"class {id}"
    ]
    as_indices = np.array([named[k] if 0 <= k < len(named) else -1 for k in found.tolist()])
    theories = {
        "shifted by one: they are 1 higher than the truth's": found - 1,
        "shifted by one: they are 1 lower than the truth's": found + 1,
        "like indices into the truth's categories, not ids": as_indices,
    }
    agreed = np.count_nonzero(real == found)
    theory = max(theories, key=lambda theory: np.count_nonzero(real == theories[theory]))
    mended = np.count_nonzero(real == theories[theory])
    remedy = "Pass --names with the detector's classes, in a list or as lines like `1: cat`."
    if mended > 2 * agreed and mended * 2 >= len(real):
        yield f"The class ids of the candidates look {theory}. {remedy}"
    elif len(real) >= 20 and agreed * 2 < len(real) - agreed:
        yield (
            f"Only {agreed} of {len(real)} objects checked have the class of the best box on them: "
            f"the classes may be numbered differently. {remedy}"
        )


def _classes_on_objects(image: Dataset) -> tuple[Array, Array]:
    assert image.truth is not None
    objects = np.flatnonzero(~image.truth.ignored)[:_OBJECTS]
    covers = overlaps(image.truth.boxes[objects], image.candidates.boxes[:_CANDIDATES]) >= 0.5
    covered = covers.any(axis=1)
    return image.truth.labels[objects[covered]], image.candidates.labels[covers[covered].argmax(1)]
