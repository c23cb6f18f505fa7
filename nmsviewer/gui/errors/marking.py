"""The marks that errors can be given, and the list of errors with its marks."""

from collections.abc import Iterator

import numpy as np

from nmsviewer.diagnosis.errors import Errors, error_table
from nmsviewer.gui.errors.items import Item, Items
from nmsviewer.model import Array
from nmsviewer.model.dataset import Mark

MARK_TITLES = {"wrong_label": "wrong label", "unlabelled": "unlabelled"}
_OTHER_CLASS = ("wrong_class", "cross_class_duplicate")


def mark_for(item: Item) -> Mark | None:
    """Return the mark that would put an error down to the ground truth; None if it is no error.

    A miss, or the object under a box of another class, has a wrong label. Any other false
    positive is an object without one.
    """
    if item.kind.is_object:
        return Mark(item.info.name, "wrong_label", item.name, _corners(item.box))
    if not item.kind.other_is_object:
        return None
    if item.cause.name in _OTHER_CLASS and item.other_name and item.other_box is not None:
        return Mark(item.info.name, "wrong_label", item.other_name, _corners(item.other_box))
    return Mark(item.info.name, "unlabelled", item.name, _corners(item.box))


def marks_of(items: Items, rows: Array, marks: frozenset[Mark]) -> dict[int, Mark]:
    """Return the marks of the items at `rows` that have one, by row."""
    names = {mark.image for mark in marks}
    in_marked_image = np.array([info.name in names for info in items.dataset.images])
    suspects = rows[in_marked_image[items.columns.image[rows]]].tolist()
    return {row: mark for row in suspects if (mark := mark_for(items[row])) and mark in marks}


def marked_error_table(
    items: Items, errors: Errors, marks: frozenset[Mark]
) -> Iterator[list[object]]:
    """Yield a header, a row for each error, and one for each mark whose error has gone.

    The first rows of `items` are the `errors`.
    """
    header, rows = error_table(items.dataset, errors)
    given = marks_of(items, np.arange(len(errors)), marks)
    yield [*header, "mark"]
    for index, row in enumerate(rows):
        yield [*row, given[index].kind if index in given else None]
    for mark in sorted(marks - set(given.values())):
        known = {"image": mark.image, "class": mark.class_name}
        cells = known | dict(zip(("x1", "y1", "x2", "y2"), mark.box, strict=True))
        yield [*map(cells.get, header), mark.kind]


def _corners(box: Array) -> tuple[float, float, float, float]:
    x1, y1, x2, y2 = box.astype(float).round(4).tolist()
    return x1, y1, x2, y2
