"""Deciding which column of a table is which: as the user, a header or a convention says.

A layout that merely fits the numbers is never taken: it is offered, in a question.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nmsviewer.io.common.raw_boxes import (
    BoxFormat,
    ImageRef,
    LabelKind,
    RawBoxes,
    Role,
    looks_normalised,
    reversed_rows,
    share_outside,
    to_xyxy,
)
from nmsviewer.io.loading.header_columns import ask_about_unread, header_layout, possible_boxes
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.io.readers import headers
from nmsviewer.io.readers.base import ReadRequest, TableSample, with_units
from nmsviewer.io.readers.keyed import with_box_format
from nmsviewer.io.readers.layouts import (
    BOX_COLUMNS,
    COLUMNS,
    FOUR_CORNERS,
    Layout,
    at_width,
    boxes_from_table,
    parse_layout,
    with_box,
)
from nmsviewer.io.readers.table import CellTable
from nmsviewer.io.readers.text_tables import TextTable, says_polygons
from nmsviewer.model import Advice, Array, InputError, Notice, Option
from nmsviewer.model.text import join_first, pluralize

_SCORED = (
    "class box score",
    "class score box",
    "box score class",
    "box score",
    "box class score",
    "score class box",
    "score box",
    "track box score",
    "track box score class",
    "track box score class _",
    "track box score class _ _",
)
_UNSCORED = ("class box", "box class", "box", "class box _")
_CLASS_FIRST = ("class box", "class box score", "class score box")
_CONVENTIONS: dict[tuple[BoxFormat, bool], tuple[str, ...]] = {
    ("cxcywh", True): _CLASS_FIRST,
    ("xywh", False): _CLASS_FIRST,
    ("xyxy", False): (*_CLASS_FIRST, "box score", "box score class"),
}
"""The well-known orders of text with no header, by the box's format and whether it is normalised.

They are those of YOLO, of the usual scripts for mAP, and of a detector's N x 6 output.
"""
_YOLO = ("class", "cx", "cy", "w", "h", "score")
_MAX_READINGS = 6
_SAMPLE_ROWS = 500
_SHOWN_ROWS = 20
_OPEN_IMAGES = Notice(
    "Open Images' own rules are not followed: a class that was not verified in an image counts as "
    "absent, a group of objects is a crowd, and a class does not stand for its parents.",
    code="benchmark_differs",
    heading="not by Open Images' rules",
)


@dataclass(frozen=True)
class Guess:
    """One layout of a table, and whether it fits the numbers."""

    layout: Layout
    fmt: BoxFormat
    normalised: bool
    boxes_fit: bool
    rest_fits: bool
    """Whether the scores, classes and images fit."""
    is_plausible: bool
    """Whether the scores, if any, vary as a model's do, though perhaps not within 0..1."""

    @property
    def columns(self) -> str:
        """The layout as the columns option takes it."""
        return " ".join(name if name in COLUMNS else "_" for name in self.layout)

    @property
    def order(self) -> str:
        """Such as 'class box score', without the column of images."""
        return self.columns.replace(" ".join(BOX_COLUMNS[self.fmt]), "box").removeprefix("image ")

    def __str__(self) -> str:
        return f"{self.columns}, {'normalised' if self.normalised else 'in pixels'}"


def boxes_in_text(text: TextTable, request: ReadRequest, images: ImageIndex) -> RawBoxes:
    """Return the boxes of a table: by the user's columns, by its header, or by its numbers."""
    names_box = text.are_records and request.names_only_box
    of_table = request.without_columns() if names_box or says_polygons(request) else request
    raw = _with_meanings(text, of_table, images)
    if text.header and not len(raw) and headers.has_images(text.header):
        raw = replace(raw, refs=[])
    if text.difficult is not None:
        raw = replace(raw, difficult=text.difficult)
    # A table lists an image that has no boxes by a row with no coordinates, and no score.
    is_blank: Array = np.all(np.isnan(raw.boxes), axis=1)
    if raw.scores is not None:
        is_blank &= np.nan_to_num(raw.scores) == 0
    raw = replace(raw.take(~is_blank), lists_images=False, left_out=text.left_out)
    raw = _with_dont_care(raw, request.role)
    boxes = possible_boxes(text, raw)
    if boxes and raw.layout and not (text.doubt or request.columns):
        offers = {" ".join(with_box(raw.layout, box)): " ".join(box) for box in boxes}
        raise request.which_columns("x and y may be the centre of a box, or its top left", offers)
    raw = replace(raw, doubt=None if text.doubt == "corners" and not boxes else text.doubt)
    return (with_box_format(raw, request) if names_box else raw).with_notices(*text.notices)


def _with_dont_care(raw: RawBoxes, role: Role) -> RawBoxes:
    """Take the rows of KITTI's class DontCare for regions, as in its own format."""
    label = next((label for label, name in raw.names.items() if name == "DontCare"), None)
    if label is None or raw.labels is None:
        return raw
    regions, names = raw.labels == label, {k: name for k, name in raw.names.items() if k != label}
    what = "are crowds of every class" if role == "truth" else "are left out"
    text = f"The rows of class DontCare in the {role} ({np.count_nonzero(regions):,}) {what}."
    notice = Notice(text, code="dont_care", heading="DontCare regions ignored")
    return replace(raw, any_class=regions, names=names).with_notices(notice)


def _with_meanings(text: TextTable, request: ReadRequest, images: ImageIndex) -> RawBoxes:
    table = text.table
    if text.header and not request.columns and len(table.values):
        _keep_sample(table, text.headings, request)
        return _by_header(text, text.header, request, images)
    if text.corners is not None:
        raw = boxes_from_table(table, _YOLO[: table.width], text.numbering)
        return replace(raw, corners=text.corners, normalised=True)
    if not request.columns or len(parse_layout(request.columns, request.role)) != table.width:
        table = table.without_blank_columns()
    if not request.columns and _starts_with_image_and_class(table, images):
        table = table.with_first_word_apart()
    is_usual = _is_yolos if text.had_long_rows else _is_usual
    try:
        return infer_columns(table, request, images, is_usual, text.numbering, text.headings)
    finally:
        if text.had_long_rows:  # the table is not what the files hold
            request.samples.pop(request.role, None)


def _keep_sample(table: CellTable, headings: Sequence[str], request: ReadRequest) -> None:
    own = headings if len(headings) == table.width else ()
    request.samples[request.role] = TableSample(own, table.first_rows(_SHOWN_ROWS))


def _starts_with_image_and_class(table: CellTable, images: ImageIndex) -> bool:
    """Return whether cells such as `street traffic light` start with the stem of a known image."""
    cells = table.words[0].words if 0 in table.words else []
    if table.has_image_names(0) or not all(" " in cell for cell in cells):
        return False
    return any(images.find(ImageRef(cell.partition(" ")[0])) for cell in cells)


def _by_header(
    text: TextTable, header: list[str], request: ReadRequest, images: ImageIndex
) -> RawBoxes:
    """Read a table by its header. Its numbers decide between corners, sizes and centres."""
    table, packed = text.table, text.packed
    layout = header_layout(header, table)
    raw = with_units(boxes_from_table(table, layout), request)
    normalised = raw.normalised or request.units == "normalised"
    are_reversed = np.count_nonzero(reversed_rows(raw.boxes, raw.fmt)) * 10 > len(raw)
    layouts, possible = [layout], [with_box(layout, box) for box in possible_boxes(text, raw)]
    if len(possible) == 1:
        layouts, raw = possible, with_units(boxes_from_table(table, possible[0]), request)
    elif packed and (are_reversed or not packed.is_stated):
        layouts = [with_box(layout, names) for names in BOX_COLUMNS.values()]
    elif "x" in layout and normalised:
        # People who keep YOLO boxes in a table call the centres x and y too.
        layouts.insert(0, with_box(layout, BOX_COLUMNS["cxcywh"]))
    files_are_images = _files_are_images(table, request, images)
    ask_about_unread(text, possible or layouts, request, normalised, files_are_images)
    if len(layouts) > 1:
        sample = _sample(table)
        guesses = [_guess(sample, one, request, images, is_named=True) for one in layouts]
        usual = [guess for guess in guesses if normalised or guess.fmt != "cxcywh"]
        raw = _only_fit(table, guesses, usual, request, LabelKind.EITHER)
    if packed and packed.is_stated and not are_reversed:
        raw = raw.with_notices(_convention_notice(" ".join(layout), request))
    is_open_images = request.role == "truth" and {"labelname", "isgroupof"} <= set(header)
    return raw.with_notices(_OPEN_IMAGES) if is_open_images else raw


def infer_columns(
    table: CellTable,
    request: ReadRequest,
    images: ImageIndex,
    is_usual: Callable[[Guess], bool],
    numbering: LabelKind,
    headings: Sequence[str] = (),
) -> RawBoxes:
    """Read the table as the user says, or by the one convention that its rows obey.

    Under `headings` that are not known no convention applies, since they may say otherwise.
    """
    given = parse_layout(request.columns, request.role) if request.columns else ()
    if not len(table.values):
        return RawBoxes(table.files, table.file, np.zeros((0, 4)))
    _keep_sample(table, headings, request)
    if layout := at_width(given, table.width):
        if len(layout) != table.width:
            cause = f"{table.place(0)}: {pluralize(table.width, 'column')}, but {len(layout)} named"
            advice = Advice(
                "Name each one in {}, with _ to skip one.", Option(request.columns_option)
            )
            raise InputError(cause, code="invalid_columns", advice=advice)
        return with_units(boxes_from_table(table, layout, numbering), request)
    sample = _sample(table)
    guesses = [_guess(sample, layout, request, images) for layout in _layouts(sample)]
    usual = list(filter(is_usual, guesses))
    if headings:
        cause = f"no four headings are known as those of a box ({join_first(headings, 8)})"
        raise request.which_columns(cause, _offers(table, guesses, usual, []))
    if _counts_up(table.values[:, 0]) and not _files_are_images(table, request, images):
        order = "box" if request.role == "truth" else "box score"
        fitting = [g for g in guesses if g.boxes_fit and g.is_plausible and not g.normalised]
        if offers := {g.columns: str(g) for g in fitting if g.order == order}:
            cause = "the first column never falls, so it may number images or classes"
            raise request.which_columns(cause, offers | _offers(table, guesses, usual, []))
    return _only_fit(table, guesses, usual, request, numbering)


def _counts_up(values: Array) -> bool:
    """Return whether values never fall, and rise too often for that to be chance."""
    steps = np.diff(values)
    return bool((steps >= 0).all() and np.count_nonzero(steps) >= 3)


def _is_yolos(guess: Guess) -> bool:
    return guess.fmt == "cxcywh" and guess.order in ("class box", "class box score")


def _is_usual(guess: Guess) -> bool:
    """Return whether a layout is one of `_CONVENTIONS`, or that of keras-retinanet's CSV."""
    if guess.columns == "image x1 y1 x2 y2 class":
        return not guess.normalised
    return guess.order in _CONVENTIONS.get((guess.fmt, guess.normalised), ())


def _only_fit(
    table: CellTable,
    guesses: list[Guess],
    usual: list[Guess],
    request: ReadRequest,
    numbering: LabelKind,
) -> RawBoxes:
    """Read the table by the only `usual` guess that fits, or else ask about the likeliest."""
    best = [guess for guess in usual if guess.boxes_fit and guess.rest_fits]
    if request.role == "truth":
        best = [guess for guess in best if "score" not in guess.layout] or best
    if len(best) > 1:
        best = [guess for guess in best if _is_ranked(table, guess)] or best
    if len(best) != 1:
        cause = "more than one layout fits" if best else "no usual layout fits"
        offers = _offers(table, guesses, usual, best)
        raise request.which_columns(f"{cause} these {table.width} columns", offers)
    [guess] = best
    raw = replace(boxes_from_table(table, guess.layout, numbering), normalised=guess.normalised)
    if guess.normalised and guess.fmt == "cxcywh" and guess.order.startswith("class box"):
        return raw  # YOLO's own
    return raw.with_notices(_convention_notice(guess.columns, request))


def _offers(
    table: CellTable, guesses: list[Guess], usual: list[Guess], best: list[Guess]
) -> dict[str, str]:
    """Return the layouts that are worth a try in words, by their columns. There may be none."""
    if not best and (columns := _as_four_corners(_sample(table))):
        return {columns: f"{columns}, four corners"}
    possible = [guess for guess in guesses if guess.boxes_fit and guess.is_plausible]
    fitting = [guess for guess in possible if guess.rest_fits]
    if best:  # of the unusual ones, offer only those that differ in the box
        ranked = best + [guess for guess in fitting if guess.order in {one.order for one in best}]
    else:
        ranked = [guess for guess in usual if guess in possible] + fitting
        ranked.sort(key=lambda guess: not guess.rest_fits)
    return {guess.columns: str(guess) for guess in [*dict.fromkeys(ranked)][:_MAX_READINGS]}


def _as_four_corners(table: CellTable) -> str | None:
    """Return the columns of rows that start with four corners, if these nearly make rectangles."""
    if table.width < len(FOUR_CORNERS):
        return None
    corners = table.values[:, : len(FOUR_CORNERS)].reshape(-1, 4, 2)
    edges = np.roll(corners, -1, axis=1) - corners
    after = np.roll(edges, -1, axis=1)
    turns = np.sign(edges[..., 0] * after[..., 1] - edges[..., 1] * after[..., 0])
    is_skewed = np.hypot(*(edges[:, 0] + edges[:, 2]).T) > np.hypot(*edges.T).min(axis=0)
    if _often((np.abs(turns.sum(axis=1)) != 4) | is_skewed):
        return None
    rest, column = [], len(FOUR_CORNERS)
    if column < table.width and table.is_words(column):  # which is a text, unless it repeats
        rest = ["class"] if 2 * len(np.unique(table.texts(column).codes)) <= len(corners) else []
    elif column < table.width and _look_like_scores(table.values[:, column]):
        rest = ["score"] if np.nanmax(table.values[:, column]) <= 1 else []
    return " ".join([*FOUR_CORNERS, *rest, "..."])


def _convention_notice(columns: str, request: ReadRequest) -> Notice:
    """Return the notice that columns with no headings were read by a well-known convention."""
    return Notice(
        f"Read the {request.role} as {columns}, a convention that their rows obey.",
        code="columns_inferred",
        advice=Advice("For another order, set {}.", Option(request.columns_option)),
        heading=f"{request.role} read as {columns}",
    )


def _sample(table: CellTable) -> CellTable:
    return table.take(slice(None, None, len(table.values) // _SAMPLE_ROWS + 1))


def _is_ranked(table: CellTable, guess: Guess) -> bool:
    """Return whether the scores fall through each file, as no coordinate would."""
    if "score" not in guess.layout:
        return False
    scores = table.values[: 4 * _SAMPLE_ROWS, guess.layout.index("score")]
    steps = np.diff(scores)[np.diff(table.file[: len(scores)]) == 0]
    return bool(np.count_nonzero(steps < 0) >= 12 and not (steps > 0).any())


def _layouts(table: CellTable) -> Iterator[Layout]:
    """Yield the layouts whose columns hold the right kind of cell."""
    for images, order, box in product(([], ["image"]), _SCORED + _UNSCORED, BOX_COLUMNS.values()):
        before, after = (part.split() for part in order.split("box"))
        layout = (*images, *before, *box, *after)
        is_possible = len(layout) == table.width and (images or "track" not in layout)
        if is_possible and _has_kinds(table, layout):
            yield layout


def _guess(
    table: CellTable,
    layout: Layout,
    request: ReadRequest,
    images: ImageIndex,
    is_named: bool = False,
) -> Guess:
    """Try a layout on the numbers. With `is_named`, a header has given all but the box."""
    # A stray word among the numbers is reported once the layout is chosen.
    words = {c: w for c, w in table.words.items() if layout[c] in ("image", "class", "name")}
    raw = boxes_from_table(replace(table, words=words), layout)
    normalised = request.units == "normalised" if request.units else looks_normalised(raw.boxes)
    boxes_fit = _boxes_fit(replace(raw, normalised=normalised), request, images)
    rest_fits = is_named or (
        _values_fit(raw) and (layout[0] != "image" or _names_images(table, raw, request, images))
    )
    is_plausible = is_named or raw.scores is None or _look_like_scores(raw.scores)
    return Guess(layout, raw.fmt, normalised, boxes_fit, rest_fits, is_plausible)


def _look_like_scores(values: Array) -> bool:
    """Return whether values are fractions or whole percentages, and so no flag, class or pixel."""
    return bool(np.nanmedian(values) <= 100 and ((values % 1 > 0).any() or np.nanmin(values) >= 10))


def _has_kinds(table: CellTable, layout: Layout) -> bool:
    for column, name in enumerate(layout):
        values = table.values[:, column]
        numbers = values[np.isfinite(values)]
        wordy = table.is_words(column)
        if name == "class" and wordy and table.has_image_names(column):
            return False
        if name not in ("image", "class", "_") and wordy:
            return False
        are_fractions = np.sum(numbers % 1 > 0) * 10 > len(numbers)
        if name in ("image", "track", "class", "_") and not wordy and are_fractions:
            return False
    return True


def _names_images(
    table: CellTable, raw: RawBoxes, request: ReadRequest, images: ImageIndex
) -> bool:
    """Return whether the first column can be of images, where a class would do as well."""
    if table.has_image_names(0) or raw.tracks is not None:
        return True
    if len(table.files) > 1 or request.path.is_dir():
        return False
    if 0 in table.words and images.find(raw.refs[0]):
        return True
    has_the_rest = raw.labels is not None and (raw.scores is not None or request.role == "truth")
    return has_the_rest and not _files_are_images(table, request, images)


def _files_are_images(table: CellTable, request: ReadRequest, images: ImageIndex) -> bool:
    """Return whether the table came from a file for each image, or one named after its image."""
    if len(table.files) > 1 or request.path.is_dir():
        return True
    return images.find(table.files[0]._replace(alone=False)) is not None


def _values_fit(raw: RawBoxes) -> bool:
    if raw.scores is not None and _often((raw.scores < 0) | (raw.scores > 1)):
        return False
    if raw.labels is None or raw.numbering is LabelKind.NAMES:
        return True
    # Whole pixels could pass for classes, but large ones that seldom repeat are not classes.
    scattered = len(np.unique(raw.labels)) * 2 > len(raw) >= 10
    return not (scattered and np.median(raw.labels) > 100)


def _boxes_fit(raw: RawBoxes, request: ReadRequest, images: ImageIndex) -> bool:
    sizes = np.ones((len(raw.refs), 2))
    if not raw.normalised:
        # With a class taken for one of its coordinates, a normalised box passes for a tiny one.
        if not request.units and _often((np.abs(raw.boxes) < 1.6).sum(axis=1) == 3):
            return False
        for ref in np.unique(raw.image).tolist():
            sizes[ref] = images.size_of(raw.refs[ref]) or np.inf
    backwards = reversed_rows(raw.boxes, raw.fmt)
    outside = share_outside(to_xyxy(raw.boxes, raw.fmt), sizes[raw.image])
    # One box that sticks out may be right; many that do, or one that lies mostly outside, are not.
    sticking_out = backwards | (outside > 0.1)
    many = np.count_nonzero(sticking_out) >= max(3, 0.15 * len(raw))
    return not (many or _often(backwards | (outside > 0.5)))


def _often(wrong: Array) -> bool:
    """Return whether more rows are wrong than a little damage would explain."""
    count = np.count_nonzero(wrong)
    return bool(count * 2 >= len(wrong) or count >= max(3, 0.1 * len(wrong)))
