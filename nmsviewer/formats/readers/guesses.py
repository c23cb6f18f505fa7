"""The ways to read a table that has no header, and whether each fits its numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nmsviewer.formats.readers.base import Request
from nmsviewer.formats.readers.table import (
    BOX_COLUMNS,
    COLUMNS,
    Layout,
    Table,
    sheet_of,
)
from nmsviewer.formats.rows import corners_of, looks_normalised, reversed_rows, share_outside
from nmsviewer.formats.sheet import Form, Numbering, Sheet
from nmsviewer.model import Array

_SCORED = (
    "class box score",
    "class score box",
    "box score class",
    "box score",
    "box class score",
    "score class box",
    "score box",
)
_UNSCORED = ("class box", "box class", "box")
_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class Guess:
    layout: Layout
    form: Form
    normalised: bool
    boxes_fit: bool
    rest_fits: bool
    """The scores, classes and images."""

    @property
    def columns(self) -> str:
        """As the option takes them."""
        return " ".join(name if name in COLUMNS else "_" for name in self.layout)

    @property
    def order(self) -> str:
        """Such as 'class box score', without the column of images."""
        return self.columns.replace(" ".join(BOX_COLUMNS[self.form]), "box").removeprefix("image ")

    def __str__(self) -> str:
        return f"{self.columns}, {'normalised' if self.normalised else 'in pixels'}"


def guesses_at(table: Table, request: Request, named: Sequence[Layout] = ()) -> list[Guess]:
    """One for each layout that is possible or, if a header leaves only those open, `named`."""
    sample = table.sample(_SAMPLE_ROWS)
    return [_guess(sample, layout, request, bool(named)) for layout in named or _layouts(sample)]


def is_ranked(table: Table, guess: Guess) -> bool:
    """Most detectors write an image's boxes best first, and no coordinate falls like that."""
    if "score" not in guess.layout:
        return False
    scores = table.values[: 4 * _SAMPLE_ROWS, guess.layout.index("score")]
    steps = np.diff(scores)[np.diff(table.file[: len(scores)]) == 0]
    return bool(np.count_nonzero(steps < 0) >= 12 and not (steps > 0).any())


def _layouts(table: Table) -> Iterator[Layout]:
    """Those whose columns hold the right kind of cell."""
    for images, order, box in product(([], ["image"]), _SCORED + _UNSCORED, BOX_COLUMNS.values()):
        before, after = (part.split() for part in order.split("box"))
        layout = (*images, *before, *box, *after)
        if len(layout) == table.width and _has_kinds(table, layout):
            yield layout


def _guess(table: Table, layout: Layout, request: Request, named: bool) -> Guess:
    """With `named`, a header has given every column but the box's."""
    # A stray word among the numbers is reported once the layout is settled.
    words = {c: w for c, w in table.words.items() if layout[c] in ("image", "class", "name")}
    sheet = sheet_of(replace(table, words=words), layout)
    normalised = request.units == "normalised" if request.units else looks_normalised(sheet.boxes)
    boxes_fit = _boxes_fit(replace(sheet, normalised=normalised), request)
    rest_fits = named or (
        _values_fit(sheet) and (layout[0] != "image" or _names_images(table, sheet, request))
    )
    return Guess(layout, sheet.form, normalised, boxes_fit, rest_fits)


def _has_kinds(table: Table, layout: Layout) -> bool:
    for column, name in enumerate(layout):
        values = table.values[:, column]
        numbers = values[np.isfinite(values)]
        wordy = table.is_words(column)
        if name not in ("image", "class"):
            if wordy:
                return False
        elif wordy:
            if name == "class" and table.names_photos(column):
                return False
        elif np.count_nonzero(numbers % 1) * 10 > len(numbers):
            return False
    return True


def _names_images(table: Table, sheet: Sheet, request: Request) -> bool:
    """Whether the first column can be of images, where a class would do as well."""
    if table.names_photos(0):
        return True
    if len(table.files) > 1 or request.path.is_dir():
        return False
    if 0 in table.words and request.album.find(sheet.entries[0]):
        return True
    if request.album.find(table.files[0]._replace(alone=False)):  # it is named after one image
        return False
    return sheet.labels is not None and (sheet.scores is not None or request.role == "truth")


def _values_fit(sheet: Sheet) -> bool:
    if sheet.scores is not None and _often((sheet.scores < 0) | (sheet.scores > 1)):
        return False
    if sheet.labels is None or sheet.numbering is Numbering.NAMES:
        return True
    # Whole pixels could pass for classes, but large ones that seldom repeat are not classes.
    scattered = len(np.unique(sheet.labels)) * 2 > len(sheet) >= 10
    return not (scattered and np.median(sheet.labels) > 100)


def _boxes_fit(sheet: Sheet, request: Request) -> bool:
    sizes = np.ones((len(sheet.entries), 2))
    if not sheet.normalised:
        # With a class taken for one of its coordinates, a normalised box passes for a tiny one.
        if not request.units and _often((np.abs(sheet.boxes) < 1.6).sum(axis=1) == 3):
            return False
        for entry in np.unique(sheet.image).tolist():
            sizes[entry] = request.size_of(sheet.entries[entry]) or np.inf
    backwards = reversed_rows(sheet.boxes, sheet.form)
    outside = share_outside(corners_of(sheet.boxes, sheet.form), sizes[sheet.image])
    # One box that sticks out may be right; many that do, or one that lies mostly outside, are not.
    sticking_out = backwards | (outside > 0.1)
    many = np.count_nonzero(sticking_out) >= max(3, 0.15 * len(sheet))
    return not (many or _often(backwards | (outside > 0.5)))


def _often(wrong: Array) -> bool:
    """More than a few damaged rows would explain."""
    count = np.count_nonzero(wrong)
    return bool(count * 2 >= len(wrong) or count >= max(3, 0.1 * len(wrong)))
