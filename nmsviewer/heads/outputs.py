"""What all of a network's outputs are, taken together, and how they become one table."""

from collections.abc import Mapping
from math import prod
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from nmsviewer.heads.layout import MASK_COEFFICIENTS
from nmsviewer.model import Array, InputError
from nmsviewer.model.text import join_first

Form: TypeAlias = Literal["table", "masks", "logits", "dets", "picked", "scores", "class rows"]
"""One table, alone or with mask prototypes; the outputs of `_NAMED`; or N x 4 boxes beside scores,
which are N x classes or have a row for each class."""

_NAMED: dict[Form, tuple[str, ...]] = {
    "logits": ("boxes", "logits"),
    "dets": ("dets", "labels"),
    "picked": ("boxes", "scores", "labels"),
}
_FEWEST_FEATURES = 32
"""An output beside those is passed over if it is this wide, as hidden states and masks are. A
narrower one could be an angle or a second score."""


class Outputs(NamedTuple):
    """The outputs that hold a network's boxes and scores, in the order of the table's columns."""

    form: Form
    names: tuple[str, ...]

    def joined(self, arrays: Mapping[str, Array]) -> Array:
        """Return these outputs of one image side by side."""
        boxes, *rest = (arrays[name] for name in self.names)
        if not rest:
            return boxes
        rows = boxes.shape[:-1]
        turned = [part.swapaxes(-1, -2) if self.form == "class rows" else part for part in rest]
        columns = [part[..., None] if part.shape == rows else part for part in turned]
        if any(not part.ndim or part.shape[:-1] != rows for part in columns):
            shapes = " and ".join(str(part.shape) for part in (boxes, *rest))
            raise InputError(f"outputs of shapes {shapes} do not describe the same boxes")
        return np.concatenate([boxes, *columns], axis=-1, dtype=np.float32, casting="unsafe")


def known_outputs(arrays: Mapping[str, Array]) -> Outputs | None:
    """Return what one image's outputs are, or None unless every one of them is accounted for."""
    plain = {name.removeprefix("pred_"): name for name in arrays}
    widths = {key: arrays[name].shape[-1] for key, name in plain.items() if arrays[name].ndim > 2}
    wide = {key for key, width in widths.items() if width >= _FEWEST_FEATURES}
    for form, parts in _NAMED.items():
        if plain.keys() - wide <= set(parts) <= plain.keys():
            names = tuple(plain[part] for part in parts)
            boxes, scores = (arrays[name] for name in names[:2])
            # MMDeploy has `dets` and `labels` too, with one label for each box.
            if boxes.shape[-1:] == (4,) and scores.ndim == boxes.ndim - (form == "picked"):
                return Outputs(form, names)
    tables = [name for name, array in arrays.items() if array.ndim < 4]
    maps = [array.shape for array in arrays.values() if array.ndim >= 4]
    if len(tables) == 2 and not maps:
        return _boxes_and_scores(arrays)
    if len(tables) != 1:
        return None
    if len(maps) == 1 and maps[0][1] == MASK_COEFFICIENTS:
        return Outputs("masks", tuple(tables))
    # Some exports also return the grids from which the table was decoded.
    cells = sum(prod(shape[1:-1] if len(shape) == 5 else shape[2:]) for shape in maps)
    is_decoded = not maps or cells in arrays[tables[0]].shape
    return Outputs("table", tuple(tables)) if is_decoded else None


def _boxes_and_scores(arrays: Mapping[str, Array]) -> Outputs | None:
    # With four classes the two have one shape, and the boxes have the larger numbers.
    names = sorted(arrays, key=lambda name: arrays[name].shape[-1:] == (4,))
    if arrays[names[0]].shape == arrays[names[1]].shape:
        names.sort(key=lambda name: arrays[name].max(initial=0))
    scores, boxes = (arrays[name] for name in names)
    if boxes.shape[-1:] != (4,) or not 2 <= boxes.ndim == scores.ndim:
        return None
    if boxes.shape[-2] not in scores.shape[-2:]:
        return None
    form: Form = "scores" if boxes.shape[-2] == scores.shape[-2] else "class rows"
    return Outputs(form, (names[1], names[0]))


def listed(arrays: Mapping[str, Array]) -> str:
    """Return each output's name and shape, such as "boxes [1, 300, 4], scores [1, 300]"."""
    return join_first([f"{name} {list(array.shape)}" for name, array in arrays.items()], 24)
