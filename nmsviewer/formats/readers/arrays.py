"""NumPy files: our own .npz, an N x 5 or N x 6 array, or a detector's raw head."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from nmsviewer.formats import heads, limits
from nmsviewer.formats.album import GIVE_SIZE
from nmsviewer.formats.readers import keyed, layouts
from nmsviewer.formats.readers.base import Document, Glance, Request
from nmsviewer.formats.readers.guesses import Guess
from nmsviewer.formats.readers.npy_files import read_npy, read_npz
from nmsviewer.formats.readers.stacking import stack
from nmsviewer.formats.readers.table import Table
from nmsviewer.formats.sheet import Entry, Numbering, Sheet
from nmsviewer.model import AmbiguousInput, Array, InputError, Notice
from nmsviewer.model.phrases import some

_Content = tuple[Entry, dict[str, Array] | Array]
_TABLE_WIDTHS = (4, 5, 6, 7)
_FEWEST_ANCHORS = 1000


def glance(document: Document) -> Glance | None:
    _, content = _content(document)
    if isinstance(content, dict):
        return Glance("scores" in content, one_image=True)
    if content.ndim < 2 or content.dtype.kind not in "iuf" or not content.size:
        return None
    ends_in_class = content.shape[-1] == 5 and not (content[..., 4] % 1).any()
    return Glance(content.shape[-1] != 4 and not ends_in_class, one_image=True)


def read(documents: Iterable[Document], request: Request) -> Sheet:
    rest = map(_content, documents)
    first = next(rest)
    contents = chain([first], rest)
    if isinstance(first[1], dict):
        sheet = stack((_keyed(*content) for content in contents), request.path)
        return keyed.with_form(sheet, request)
    tensors = _tensors(contents)
    if request.role == "candidates" and not request.columns and _is_head(first[1], request):
        head = request.source.head or _only_head(first[0], first[1], request)
        sheet = stack((_decoded(*tensor, head, request) for tensor in tensors), request.path)
        return sheet.noting(_head_notice(first[1], head, request))
    return layouts.settle(_table(tensors, request), request, _is_usual, Numbering.EITHER)


def _content(document: Document) -> _Content:
    """Arrays by their meaning, or the file's only array."""
    if document.path.suffix.lower() == ".npy":
        array = read_npy(document.path)
        limits.check(math.prod(array.shape[:-1]), limits.MAX_BOXES, "rows", document.path)
        return document.entry, array

    def choose(keys: list[str]) -> list[str]:
        if "boxes" in (known := keyed.meanings(keys)):
            return list(known.values())
        if len(keys) != 1:
            found = some(keys, 6) or "nothing"
            raise InputError(f"{document.path}: expected boxes, scores and labels, but has {found}")
        return keys

    arrays = read_npz(document.path, choose)
    named = {meaning: arrays[key] for meaning, key in keyed.meanings(arrays).items()}
    if "boxes" in named and (len(named) > 1 or named["boxes"].shape[-1:] in ((4,), (0,))):
        return document.entry, named
    return document.entry, next(iter(arrays.values()))


def _keyed(entry: Entry, arrays: dict[str, Array] | Array) -> Sheet:
    if not isinstance(arrays, dict):
        raise InputError(f"{entry.file}: has no boxes and scores, unlike the files before it")
    return keyed.keyed_sheet(arrays, entry, Numbering.IDS)


def _tensors(contents: Iterable[_Content]) -> Iterator[tuple[Entry, Array]]:
    for entry, array in contents:
        if isinstance(array, dict):
            raise InputError(f"{entry.file}: holds several arrays, unlike the files before it")
        yield entry, keyed.numbers_of(array, f"{entry.file}: the array")


def _is_head(tensor: Array, request: Request) -> bool:
    """A narrow array is a list of boxes, unless it has a batch axis or a network's grid."""
    if request.source.head or request.source.input_size or tensor.ndim > 2:
        return True
    if tensor.ndim < 2 or not tensor.size:
        return False
    if tensor.shape[1] not in _TABLE_WIDTHS:
        return True
    fitting = heads.fitting_heads(tensor) if len(tensor) >= _FEWEST_ANCHORS else []
    return any(heads.input_size_of(tensor, head) for head in fitting)


def _only_head(entry: Entry, tensor: Array, request: Request) -> str:
    fitting = heads.fitting_heads(tensor, request.source.input_size)
    if not fitting:
        raise InputError(
            f"{entry.file}: an array of shape {tensor.shape} with these values is neither N x 5, "
            f"N x 6 nor one image's output from a known head ({', '.join(heads.HEADS)})"
        )
    if len(fitting) > 1:
        raise AmbiguousInput(
            f"{entry.file}: more than one head fits. Pass --head {' or '.join(fitting)}",
            [request.reading(f"Head: {heads.HEADS[head].title}", head=head) for head in fitting],
        )
    return fitting[0]


def _decoded(entry: Entry, tensor: Array, head: str, request: Request) -> Sheet:
    source, size = request.source, request.size_of(entry)
    with limits.naming(entry.file):
        if size is None and (source.truth or source.images):
            raise InputError(f"undoing the letterbox needs the size of the image. {GIVE_SIZE}")
        frame = size or source.input_size or heads.input_size_of(tensor, head) or (1, 1)
        boxes, scores, labels = heads.decode(tensor, head, frame, source.input_size)
    sheet = Sheet.of_image(entry, boxes, scores=scores, labels=labels, numbering=Numbering.INDICES)
    text = f"The boxes are in the pixels of the network's input, not of the photo. {GIVE_SIZE}"
    return sheet if size else sheet.noting(Notice(text, warning=True))


def _head_notice(tensor: Array, head: str, request: Request) -> Notice:
    size = request.source.input_size or heads.input_size_of(tensor, head) or ()
    return Notice(
        f"The candidates are decoded as the output of {heads.HEADS[head].title}, from an input of "
        f"{' x '.join(map(str, size))}. Scores below {heads.SCORE_FLOOR} are left out."
    )


def _table(tensors: Iterable[tuple[Entry, Array]], request: Request) -> Table:
    files: list[Entry] = []
    blocks: list[Array] = []
    counts: list[int] = []
    total = 0
    for entry, tensor in tensors:
        rows = np.atleast_2d(tensor[0] if tensor.ndim == 3 and len(tensor) == 1 else tensor)
        if rows.size and (rows.ndim > 2 or (blocks and rows.shape[1] != blocks[0].shape[1])):
            columns = blocks[0].shape[1] if blocks else "5 or 6"
            raise InputError(f"{entry.file}: expected N x {columns}, not {tensor.shape}")
        files.append(entry)
        counts.append(len(rows) if rows.size else 0)
        total += counts[-1]
        limits.check(total, limits.MAX_BOXES, "boxes", request.path)
        if rows.size:
            blocks.append(keyed.narrowed(rows))
    values = np.concatenate(blocks) if blocks else np.zeros((0, 0))
    return Table(values, files, np.repeat(np.arange(len(files), dtype=np.int32), counts))


def _is_usual(guess: Guess) -> bool:
    usual = ("box score class", "box score", "box class", "box")
    return guess.form == "corners" and guess.order in usual and "image" not in guess.layout
