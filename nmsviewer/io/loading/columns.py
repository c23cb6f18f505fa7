"""Deciding which column of a table is which: as the user, a header or a convention says.

A layout that merely fits the numbers is never taken: it is offered, in a question.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from nmsviewer.io.common.raw_boxes import BoxFormat, ImageRef, LabelKind, RawBoxes, share_outside
from nmsviewer.io.loading.header_columns import ROBOFLOW, Doubts, ask, doubts_of, header_layout
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.io.readers import layouts
from nmsviewer.io.readers.base import ReadRequest, TableSample, own_rules
from nmsviewer.io.readers.flat_records import without_box
from nmsviewer.io.readers.headers import has_images
from nmsviewer.io.readers.layouts import BOX_COLUMNS, FOUR_CORNERS, Layout, boxes_from_table
from nmsviewer.io.readers.table import CellTable
from nmsviewer.io.readers.text_tables import TextTable, says_polygons
from nmsviewer.model import Advice, Array, Notice, Option
from nmsviewer.model.text import join_first, pluralize

_ORDERS = (
    "class box score",
    "class score box",
    "box score class",
    "box score",
    "box class score",
    "score class box",
    "score box",
    *(f"track box score{rest}" for rest in ("", " class", " class _", " class _ _")),
    *("class box", "box class", "box", "class box _", "box class image_width image_height"),
)
_CLASS_FIRST = ("class box", "class box score", "class score box")
_CONVENTIONS: dict[tuple[BoxFormat, bool], tuple[str, ...]] = {
    ("cxcywh", True): _CLASS_FIRST,
    ("xywh", False): _CLASS_FIRST,
    ("xyxy", False): (*_CLASS_FIRST, "box score", "box score class"),
}
"""The well-known orders of text with no header, by the box's format and whether it is normalised.

They are those of YOLO, of the usual scripts for mAP, and of a detector's N x 6 output.
"""
_RETINANET = ("image x1 y1 x2 y2 class", "image x1 y1 x2 y2 class image_width image_height")
"""keras-retinanet's CSV, and SKU-110K's."""
_YOLO = ("class", "cx", "cy", "w", "h", "score")
_MAX_READINGS, _SAMPLE_ROWS, _SHOWN_ROWS = 6, 500, 20
_OPEN_IMAGES = own_rules(
    "not by Open Images' rules",
    "Open Images' own rules are not followed: a class that was not verified in an image counts as "
    "absent, a group of objects is a crowd, and a class does not stand for its parents.",
)


class Guess(NamedTuple):
    """One layout of a table, whose boxes fit the numbers."""

    columns: str
    order: str
    """Such as 'class box score', without the column of images."""
    fmt: BoxFormat
    normalised: bool
    rest_fits: bool
    """Whether the scores, classes and images fit too."""
    is_plausible: bool
    """Whether the scores, if any, vary as a model's do, though perhaps not within 0..1."""

    def __str__(self) -> str:
        return f"{self.columns}, {'normalised' if self.normalised else 'in pixels'}"


def boxes_in_text(text: TextTable, request: ReadRequest, images: ImageIndex) -> RawBoxes:
    """Return the boxes of a table: by the user's columns, by its header, or by its numbers."""
    table, request = text.table, request.without_columns() if says_polygons(request) else request
    names_all = (without_box(request) if text.are_records else request).columns
    if text.header and not names_all and len(table.values):
        raw = _by_header(text, request, images)
    elif "corners" in table.extras:
        raw = boxes_from_table(table, _YOLO[: table.width], text.numbering)
        raw = replace(raw, normalised=True)
    else:
        raw = _without_header(text, request, images)
    # A table lists an image that has no boxes by a row with no coordinates, and no score.
    is_blank: Array = np.all(np.isnan(raw.boxes), axis=1)
    if raw.scores is not None:
        is_blank &= np.nan_to_num(raw.scores) == 0
    refs = raw.refs if len(raw) or not has_images(text.header) else []
    raw = replace(raw.take(~is_blank), refs=refs, lists_images=False, doubt=text.doubt)
    raw = raw.with_notices(*text.notices)
    if not (dont_care := [label for label, name in raw.names.items() if name == "DontCare"]):
        return raw
    regions = np.asarray(raw.labels == dont_care[0])  # as in KITTI's own format
    names = {label: name for label, name in raw.names.items() if label != dont_care[0]}
    what = "are crowds of every class" if request.role == "truth" else "are left out"
    said = f"The rows of class DontCare in the {request.role} ({regions.sum():,}) {what}."
    raw = replace(raw, any_class=regions, names=names)
    return raw.noted("dont_care", "DontCare regions ignored", said)


def _without_header(text: TextTable, request: ReadRequest, images: ImageIndex) -> RawBoxes:
    table = text.table
    if len(layouts.given_layout(request)) != table.width:
        table = table.without_blank_columns()
    # Cells such as `street traffic light` may start with the stem of a known image.
    cells = table.words[0].words if 0 in table.words and not request.columns else []
    are_phrases = all(" " in cell for cell in cells) and not table.has_image_names(0)
    if are_phrases and any(images.find(ImageRef(cell.partition(" ")[0])) for cell in cells):
        table = table.with_first_word_apart()
    if not text.had_long_rows:
        return infer_columns(table, request, images, _is_usual, text.numbering, text.headings)
    unshown = replace(request, samples={})  # the table is not what the files hold
    return infer_columns(table, unshown, images, _is_yolos, text.numbering, text.headings)


def _keep_sample(table: CellTable, headings: Sequence[str], request: ReadRequest) -> None:
    own = headings if len(headings) == table.width else ()
    request.samples[request.role] = TableSample(own, table.first_rows(_SHOWN_ROWS))


def _by_header(text: TextTable, request: ReadRequest, images: ImageIndex) -> RawBoxes:
    """Read a table by its header, or ask about its box and about the columns that are not read."""
    _keep_sample(text.table, text.headings, request)
    layout = header_layout(text.header, text.table, images)
    raw = request.with_units(boxes_from_table(text.table, layout))
    raw, doubts = layouts.with_named_box(raw, request), Doubts()
    possible, is_open = ([], False) if request.columns else _boxes(text, raw, request, images)
    if is_open:
        box = layouts.box_columns(raw.layout)
        answers = {" ".join(names): dict(zip(box, names, strict=True)) for names in possible}
        cause = "the box may be given by its corners, its top left or its centre"
        if text.box_cell == "unknown":
            cause = f"{text.headings[box[0]].removesuffix('[0]')} could hold the box, and {cause}"
        doubts[cause] = answers
    elif possible:
        raw = _by_convention(layouts.with_box(raw, possible[0]), request)
    doubts |= doubts_of(text, raw, request.role, _files_are_images(text.table, images))
    if doubts:
        raise ask(doubts, raw.layout, request)
    is_open_images = request.role == "truth" and {"labelname", "isgroupof"} <= set(text.header)
    return raw.with_notices(_OPEN_IMAGES) if is_open_images else raw


def _boxes(
    text: TextTable, raw: RawBoxes, request: ReadRequest, images: ImageIndex
) -> tuple[list[Layout], bool]:
    """Return what a box may be where its headings do not say, and whether that is a question."""
    corners, sizes, centres = every = [*BOX_COLUMNS.values()]
    has_x_and_y = raw.fmt == "xywh" and "x" in raw.layout
    is_unsaid = text.box_cell == "open" or (text.box_cell and raw.is_reversed.mean() > 0.1)
    if text.box_cell == "unknown":
        return every[1:] if _often(layouts.with_box(raw, corners).is_reversed) else every, True
    if raw.corners is not None:  # turned boxes no longer show what their four numbers were
        return (every, True) if text.box_cell == "open" else ([], False)
    if has_x_and_y and ROBOFLOW.intersection(text.headings):
        return [centres], False
    if is_unsaid and text.are_records and layouts.with_box(raw, corners).is_reversed.mean() < 0.05:
        return every, True
    # People who keep YOLO boxes in a table call the centres x and y too.
    if (is_unsaid and not text.are_records) or (raw.normalised and (has_x_and_y or is_unsaid)):
        sample = raw.take(np.arange(0, len(raw), len(raw) // _SAMPLE_ROWS + 1))
        tried = every if is_unsaid else [centres, sizes]
        fitting = [box for box in tried if _fit(layouts.with_box(sample, box), request, images)]
        usual = [box for box in fitting if raw.normalised or box != centres]
        return (usual, False) if len(usual) == 1 else (fitting, True)
    if text.box_cell:
        return [BOX_COLUMNS[raw.fmt]], False
    # About a centre, these boxes would reach well beyond the top or the left of the image.
    if not has_x_and_y or (raw.boxes[:, :2] < 0.4 * raw.boxes[:, 2:]).any(axis=1).mean() >= 0.05:
        return [], False
    if {"class", "confidence"} <= set(text.header):  # Roboflow's words, but anyone's too
        return [centres, sizes], True
    return ([sizes, centres], True) if text.are_records else ([], False)


def infer_columns(
    table: CellTable,
    request: ReadRequest,
    images: ImageIndex,
    is_usual: Callable[[Guess], bool],
    numbering: LabelKind = LabelKind.EITHER,
    headings: Sequence[str] = (),
) -> RawBoxes:
    """Read the table as the user says, or by the one convention that its rows obey.

    Under `headings` that are not known no convention applies, since they may say otherwise.
    """
    layout = layouts.at_width(layouts.given_layout(request), table.width)
    if not len(table.values):
        return RawBoxes(table.files, table.file, np.zeros((0, 4)), left_out=table.left_out)
    _keep_sample(table, headings, request)
    if layout and len(layout) != table.width:
        cause = f"{table.place(0)}: {pluralize(table.width, 'column')}, but {len(layout)} named"
        raise request.wrong_columns(cause, "Name each one in {}, with _ to skip one.")
    if layout:
        return request.with_units(boxes_from_table(table, layout, numbering))
    sample = table.take(slice(None, None, len(table.values) // _SAMPLE_ROWS + 1))
    guesses = list(_guesses(sample, request, images))
    usual = list(filter(is_usual, guesses))
    if headings:
        cause = f"no four headings are known as those of a box ({join_first(headings, 8)})"
        raise request.which_columns(cause, _offers(sample, guesses, usual, []))
    if table.width == 4 and re.fullmatch(r"groundtruth(_rect)?", table.files[0].name or ""):
        cause = "a tracking benchmark such as LaSOT has a row for each frame. If this is one, "
        raise request.which_columns(f"{cause}number the frames in a first column", {})
    steps = np.diff(table.values[:, 0])
    counts_up = (steps >= 0).all() and np.count_nonzero(steps) >= 3  # too often to be chance
    if counts_up and not _files_are_images(table, images):
        order = "box" if request.role == "truth" else "box score"
        in_pixels = (g for g in guesses if g.is_plausible and not g.normalised)
        if offers := {guess.columns: str(guess) for guess in in_pixels if guess.order == order}:
            cause = "the first column never falls, so it may number images or classes"
            raise request.which_columns(cause, offers | _offers(sample, guesses, usual, []))
    best = [guess for guess in usual if guess.rest_fits]
    if request.role == "truth":
        best = [guess for guess in best if "score" not in guess.order] or best
    best = [guess for guess in best if _is_ranked(table, guess.columns.split())] or best
    if len(best) != 1:
        cause = f"{'more than one' if best else 'no usual'} layout fits these {table.width} columns"
        raise request.which_columns(cause, _offers(sample, guesses, usual, best))
    raw = boxes_from_table(table, tuple(best[0].columns.split()), numbering)
    raw = replace(raw, normalised=best[0].normalised)
    return raw if raw.normalised and _is_yolos(best[0]) else _by_convention(raw, request)


def _is_yolos(guess: Guess) -> bool:
    return guess.fmt == "cxcywh" and guess.order in ("class box", "class box score")


def _is_usual(guess: Guess) -> bool:
    """Return whether a layout is one of `_CONVENTIONS` or of `_RETINANET`."""
    if guess.columns in _RETINANET:
        return not guess.normalised
    return guess.order in _CONVENTIONS.get((guess.fmt, guess.normalised), ())


def _by_convention(raw: RawBoxes, request: ReadRequest) -> RawBoxes:
    """Add the notice that columns with no headings were read by a well-known convention."""
    heading = f"{request.role} read as {' '.join(raw.layout)}"
    text = f"Read the {request.role} as {' '.join(raw.layout)}, a convention that their rows obey."
    advice = Advice("For another order, set {}.", Option(request.columns_option))
    return raw.with_notices(Notice(text, code="columns_inferred", advice=advice, heading=heading))


def _offers(
    sample: CellTable, guesses: list[Guess], usual: list[Guess], best: list[Guess]
) -> dict[str, str]:
    """Return the layouts that are worth a try in words, by their columns. There may be none."""
    if not best and (columns := _as_four_corners(sample)):
        return {columns: f"{columns}, four corners"}
    fitting = [guess for guess in guesses if guess.is_plausible and guess.rest_fits]
    if best:  # of the unusual ones, offer only those that differ in the box
        ranked = best + [guess for guess in fitting if guess.order in {one.order for one in best}]
    else:
        ranked = [guess for guess in usual if guess.is_plausible] + fitting
        ranked.sort(key=lambda guess: not guess.rest_fits)
    return {guess.columns: str(guess) for guess in [*dict.fromkeys(ranked)][:_MAX_READINGS]}


def _as_four_corners(table: CellTable) -> str | None:
    """Return the columns of rows that start with four corners, if these nearly make rectangles."""
    if table.width < (column := len(FOUR_CORNERS)):
        return None
    corners = table.values[:, :column].reshape(-1, 4, 2)
    edges = np.roll(corners, -1, axis=1) - corners
    after = np.roll(edges, -1, axis=1)
    turns = np.sign(edges[..., 0] * after[..., 1] - edges[..., 1] * after[..., 0])
    is_skewed = np.hypot(*(edges[:, 0] + edges[:, 2]).T) > np.hypot(*edges.T).min(axis=0)
    if _often((np.abs(turns.sum(axis=1)) != 4) | is_skewed):
        return None
    rest = []
    if column < table.width and table.is_words(column):  # which is a text, unless it repeats
        rest = ["class"] if 2 * len(np.unique(table.texts(column).codes)) <= len(corners) else []
    elif column < table.width and _look_like_scores(table.values[:, column]):
        rest = ["score"] if np.nanmax(table.values[:, column]) <= 1 else []
    return " ".join([*FOUR_CORNERS, *rest, "..."])


def _is_ranked(table: CellTable, layout: list[str]) -> bool:
    """Return whether the scores fall through each file, as no coordinate would."""
    scores = table.values[: 4 * _SAMPLE_ROWS, np.equal(layout, "score")]
    steps = np.diff(scores, axis=0)[np.diff(table.file[: len(scores)]) == 0]
    return bool(np.count_nonzero(steps < 0) >= 12 and not (steps > 0).any())


def _guesses(table: CellTable, request: ReadRequest, images: ImageIndex) -> Iterator[Guess]:
    """Yield the layouts whose columns hold the right kind of cell, and whose boxes fit."""
    for start, order, box in product(("", "image "), _ORDERS, BOX_COLUMNS.values()):
        columns = start + order.replace("box", " ".join(box))
        layout = tuple(columns.split())
        kinds = (_may_be(table, column, name) for column, name in enumerate(layout))
        if len(layout) != table.width or layout[0] == "track" or not all(kinds):
            continue
        # A stray word among the numbers is reported once the layout is chosen.
        words = {k: own for k, own in table.words.items() if layout[k] in ("image", "class")}
        raw = request.with_units(boxes_from_table(replace(table, words=words), layout))
        if _fit(raw, request, images):
            fits = _values_fit(raw) and (not start or _names_images(table, raw, request, images))
            is_plausible = raw.scores is None or _look_like_scores(raw.scores)
            yield Guess(columns, order, raw.fmt, raw.normalised, fits, is_plausible)


def _look_like_scores(values: Array) -> bool:
    """Return whether values are fractions or whole percentages, and so no flag, class or pixel."""
    return bool(np.nanmedian(values) <= 100 and ((values % 1 > 0).any() or np.nanmin(values) >= 10))


def _may_be(table: CellTable, column: int, name: str) -> bool:
    """Return whether a column holds the kind of cell that a meaning calls for."""
    if table.is_words(column) or (name == "image_width" and not table.has_image_names(0)):
        return name in ("image", "_") or (name == "class" and not table.has_image_names(column))
    are_whole = (table.values[:, column] % 1 > 0).sum() * 10 <= table.has_numbers(column).sum()
    return bool(are_whole or name in (*layouts.SHAPE_COLUMNS, "score"))


def _names_images(
    table: CellTable, raw: RawBoxes, request: ReadRequest, images: ImageIndex
) -> bool:
    """Return whether the first column can be of images, where a class would do as well."""
    if table.has_image_names(0) or raw.tracks is not None:
        return True
    if 0 in table.words and table.files[0].alone and images.find(raw.refs[0]):
        return True
    has_the_rest = raw.labels is not None and (raw.scores is not None or request.role == "truth")
    return has_the_rest and not _files_are_images(table, images)


def _files_are_images(table: CellTable, images: ImageIndex) -> bool:
    """Return whether the table came from a file for each image, or one named after its image."""
    return not table.files[0].alone or bool(images.find(table.files[0]._replace(alone=False)))


def _values_fit(raw: RawBoxes) -> bool:
    if raw.scores is not None and _often((raw.scores < 0) | (raw.scores > 1)):
        return False
    if raw.labels is None or raw.numbering is LabelKind.NAMES:
        return True
    # Whole pixels could pass for classes, but large ones that seldom repeat are not classes.
    return not (len(raw.used_labels) * 2 > len(raw) >= 10 and np.median(raw.labels) > 100)


def _fit(raw: RawBoxes, request: ReadRequest, images: ImageIndex) -> bool:
    """Return whether boxes run forwards and lie in their images, but for a little damage."""
    sizes = np.ones((len(raw.refs), 2))
    if not raw.normalised:
        # With a class taken for one of its coordinates, a normalised box passes for a tiny one.
        if not request.units and _often((np.abs(raw.boxes) < 1.6).sum(axis=1) == 3):
            return False
        for ref in np.unique(raw.image).tolist():
            sizes[ref] = images.size_of(raw.refs[ref]) or np.inf
    outside = np.where(raw.is_reversed, 1, share_outside(raw.xyxy, sizes[raw.image]))
    # One box that sticks out may be right; many that do, or one that lies mostly outside, are not.
    return not ((outside > 0.1).sum() >= max(3, 0.15 * len(raw)) or _often(outside > 0.5))


def _often(wrong: Array) -> bool:
    """Return whether more rows are wrong than a little damage would explain."""
    count = np.count_nonzero(wrong)
    return bool(count * 2 >= len(wrong) or count >= max(3, 0.1 * len(wrong)))
