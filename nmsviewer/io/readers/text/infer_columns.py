"""Which column is which, in a table that does not say: one convention fits, or the user chooses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nmsviewer.io.common import raw_boxes
from nmsviewer.io.common.raw_boxes import BoxFormat, Numbering, RawBoxes, looks_normalised
from nmsviewer.io.readers.base import Request, with_units
from nmsviewer.io.readers.text.table import (
    BOX_COLUMNS,
    COLUMNS,
    Layout,
    Table,
    at_width,
    boxes_from_table,
    parse_layout,
)
from nmsviewer.model import AmbiguousInput, Array, InputError, Notice
from nmsviewer.model.messages import Advice, Option
from nmsviewer.model.text import pluralize

_SCORED = (
    "class box score",
    "class score box",
    "box score class",
    "box score",
    "box class score",
    "score class box",
    "score box",
)
_UNSCORED = ("class box", "box class", "box", "class box _")
_MAX_READINGS = 6
_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class Guess:
    """One layout of a table, and whether it fits the numbers."""

    layout: Layout
    fmt: BoxFormat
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
        return self.columns.replace(" ".join(BOX_COLUMNS[self.fmt]), "box").removeprefix("image ")

    def __str__(self) -> str:
        return f"{self.columns}, {'normalised' if self.normalised else 'in pixels'}"


def infer_columns(
    table: Table, request: Request, is_usual: Callable[[Guess], bool], numbering: Numbering
) -> RawBoxes:
    """Read the table as the user says, or in the only usual way that fits its numbers."""
    option = f"{request.role}_columns"
    if request.columns:
        layout = at_width(parse_layout(request.columns, request.role), table.width)
        if len(table.values) and len(layout) != table.width:
            cause = f"{table.place(0)}: {pluralize(table.width, 'column')}, but {len(layout)} named"
            advice = Advice("Name each one in {}, with _ to skip one.", Option(option))
            raise InputError(cause, code="invalid_columns", advice=advice)
    if not len(table.values):
        return RawBoxes(table.files, table.file, np.zeros((0, 4)))
    if request.columns:
        return with_units(boxes_from_table(table, layout, numbering), request)

    guesses = _guesses(table, request)
    if not guesses:
        cause = f"{table.place(0)}: these {pluralize(table.width, 'column')} are in no known order"
        example = Option(option, "class score x1 y1 x2 y2")
        advice = Advice("Name them, as in {}, with _ to skip one.", example)
        raise InputError(cause, code="unknown_columns", advice=advice)
    return _only_fit(table, guesses, request, is_usual, numbering)


def choose_between(table: Table, layouts: list[Layout], request: Request) -> RawBoxes:
    """Read the table in the only one of `layouts` that fits its numbers."""
    guesses = _guesses(table, request, layouts)
    return _only_fit(table, guesses, request, lambda _: True, Numbering.EITHER)


def _only_fit(
    table: Table,
    guesses: list[Guess],
    request: Request,
    is_usual: Callable[[Guess], bool],
    numbering: Numbering,
) -> RawBoxes:
    usual = [guess for guess in guesses if is_usual(guess)]
    fitting = [guess for guess in guesses if guess.boxes_fit and guess.rest_fits]
    best = [guess for guess in fitting if guess in usual]
    if request.role == "truth":
        best = [guess for guess in best if "score" not in guess.layout] or best
    if len(best) > 1:
        best = [guess for guess in best if _is_ranked(table, guess)] or best
    if len(best) != 1:
        likely = best or [guess for guess in usual if guess.boxes_fit]
        others = fitting or [guess for guess in guesses if guess.boxes_fit] or guesses
        raise _ambiguous(_worth_offering(likely, others, bool(best)), bool(best), request)
    [guess] = best
    raw = replace(boxes_from_table(table, guess.layout, numbering), normalised=guess.normalised)
    if guess.normalised and guess.fmt == "cxcywh" and guess.order.startswith("class box"):
        return raw  # YOLO's own
    return raw.with_notices(convention_notice(guess.columns, request))


def convention_notice(columns: str, request: Request) -> Notice:
    """Return the notice that columns with no headings were read by a well-known convention."""
    return Notice(
        f"Read the {request.role} as {columns}, a convention that their rows obey.",
        code="columns_inferred",
        advice=Advice("For another order, set {}.", Option(f"{request.role}_columns")),
        heading=f"{request.role} read as {columns}",
    )


def _worth_offering(likely: list[Guess], others: list[Guess], same_order: bool) -> list[Guess]:
    """The likely ones, then the others: with `same_order`, those that differ only in the box."""
    orders = {guess.order for guess in likely}
    rest = [g for g in others if g not in likely and (g.order in orders or not same_order)]
    return (likely + rest)[:_MAX_READINGS]


def _ambiguous(guesses: list[Guess], fit: bool, request: Request) -> AmbiguousInput:
    option = f"{request.role}_columns"
    cause = "more than one layout fits" if fit else "no usual layout fits"
    return AmbiguousInput(
        f"{request.path}: {cause} these numbers",
        [
            request.reading(f"{request.role.capitalize()}: {guess}", **{option: guess.columns})
            for guess in guesses
        ],
        code="ambiguous_columns",
        advice=Advice.one_of(option, (guess.columns for guess in guesses)),
    )


def _guesses(table: Table, request: Request, named: Sequence[Layout] = ()) -> list[Guess]:
    """Return a guess for each possible layout or, if a header leaves only those open, `named`."""
    sample = table.sample(_SAMPLE_ROWS)
    return [_guess(sample, layout, request, bool(named)) for layout in named or _layouts(sample)]


def _is_ranked(table: Table, guess: Guess) -> bool:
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
    # A stray word among the numbers is reported once the layout is chosen.
    words = {c: w for c, w in table.words.items() if layout[c] in ("image", "class", "name")}
    raw = boxes_from_table(replace(table, words=words), layout)
    normalised = request.units == "normalised" if request.units else looks_normalised(raw.boxes)
    boxes_fit = _boxes_fit(replace(raw, normalised=normalised), request)
    rest_fits = named or (
        _values_fit(raw) and (layout[0] != "image" or _names_images(table, raw, request))
    )
    return Guess(layout, raw.fmt, normalised, boxes_fit, rest_fits)


def _has_kinds(table: Table, layout: Layout) -> bool:
    for column, name in enumerate(layout):
        values = table.values[:, column]
        numbers = values[np.isfinite(values)]
        wordy = table.is_words(column)
        if name == "class" and wordy and table.has_image_names(column):
            return False
        if name not in ("image", "class", "_") and wordy:
            return False
        if (
            name in ("image", "class", "_")
            and not wordy
            and np.sum(numbers % 1 > 0) * 10 > len(numbers)
        ):
            return False
    return True


def _names_images(table: Table, raw: RawBoxes, request: Request) -> bool:
    """Whether the first column can be of images, where a class would do as well."""
    if table.has_image_names(0):
        return True
    if len(table.files) > 1 or request.path.is_dir():
        return False
    if 0 in table.words and request.images.find(raw.refs[0]):
        return True
    if request.images.find(table.files[0]._replace(alone=False)):  # it is named after one image
        return False
    return raw.labels is not None and (raw.scores is not None or request.role == "truth")


def _values_fit(raw: RawBoxes) -> bool:
    if raw.scores is not None and _often((raw.scores < 0) | (raw.scores > 1)):
        return False
    if raw.labels is None or raw.numbering is Numbering.NAMES:
        return True
    # Whole pixels could pass for classes, but large ones that seldom repeat are not classes.
    scattered = len(np.unique(raw.labels)) * 2 > len(raw) >= 10
    return not (scattered and np.median(raw.labels) > 100)


def _boxes_fit(raw: RawBoxes, request: Request) -> bool:
    sizes = np.ones((len(raw.refs), 2))
    if not raw.normalised:
        # With a class taken for one of its coordinates, a normalised box passes for a tiny one.
        if not request.units and _often((np.abs(raw.boxes) < 1.6).sum(axis=1) == 3):
            return False
        for ref in np.unique(raw.image).tolist():
            sizes[ref] = request.size_of(raw.refs[ref]) or np.inf
    backwards = raw_boxes.reversed_rows(raw.boxes, raw.fmt)
    outside = raw_boxes.share_outside(raw_boxes.to_xyxy(raw.boxes, raw.fmt), sizes[raw.image])
    # One box that sticks out may be right; many that do, or one that lies mostly outside, are not.
    sticking_out = backwards | (outside > 0.1)
    many = np.count_nonzero(sticking_out) >= max(3, 0.15 * len(raw))
    return not (many or _often(backwards | (outside > 0.5)))


def _often(wrong: Array) -> bool:
    """More than a few damaged rows would explain."""
    count = np.count_nonzero(wrong)
    return bool(count * 2 >= len(wrong) or count >= max(3, 0.1 * len(wrong)))
