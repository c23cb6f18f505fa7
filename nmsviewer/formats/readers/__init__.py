"""The formats of boxes: one module and one row of `FORMATS` each."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from nmsviewer.formats import limits
from nmsviewer.formats.files import contents, files_under, may_hold_boxes, suffix_of
from nmsviewer.formats.readers import arrays, coco
from nmsviewer.formats.readers.base import Document, Reader, Request
from nmsviewer.formats.sheet import Sheet
from nmsviewer.model import InputError, Notice, task


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    read: Reader
    recognises: Callable[[Document], bool] = lambda _: True
    has_columns: bool = False


FORMATS = (
    Format("NumPy arrays", (".npz", ".npy"), arrays.read, has_columns=True),
    Format("COCO JSON", (".json",), coco.read, coco.recognises),
)
"""Of those with a file's suffix, the first that recognises it reads it."""

BOX_SUFFIXES = tuple(dict.fromkeys(suffix for row in FORMATS for suffix in row.suffixes))


def read_sheet(request: Request) -> Sheet:
    """One side's boxes, from a file or from a folder of files in one format."""
    path = request.path
    with limits.reading(path):
        root, names = (path, box_files(path)) if path.is_dir() else (path.parent, [path.name])
        if not names:
            raise InputError(f"{path}: no files of boxes here ({' '.join(BOX_SUFFIXES)})")
        suffix = commonest_suffix(names)
        chosen = [name for name in names if suffix_of(name) == suffix]
        documents = _documents(root, chosen, f"Reading the {request.role}")
        waiting = [next(documents)]
        format = format_of(waiting[0])
        sheet = format.read(_after(waiting, documents), request)
    if request.units:
        sheet = replace(sheet, normalised=request.units == "normalised")
    if others := len(names) - len(chosen):
        text = f"{path}: read the {suffix} files, and not the {others:,} of other kinds."
        sheet = sheet.noting(Notice(text, warning=True))
    if request.columns and not format.has_columns:
        text = f"--{request.role}-columns has no effect on {format.name}."
        sheet = sheet.noting(Notice(text, warning=True))
    return sheet


def box_files(folder: Path) -> list[str]:
    """Those in the folder itself or, if it has none, those below it."""
    own = [name for name in contents(folder)[0] if _holds_boxes(name)]
    below = [] if own else files_under(folder, BOX_SUFFIXES)
    return own or [name for name in below if _holds_boxes(name.rpartition("/")[2])]


def commonest_suffix(names: list[str]) -> str:
    return Counter(map(suffix_of, names)).most_common(1)[0][0]


def format_of(document: Document) -> Format:
    limits.checked_size(document.path)
    suffix = suffix_of(document.path.name)
    possible = [row for row in FORMATS if suffix in row.suffixes]
    if not possible:
        raise InputError(f"{document.path}: boxes are read from {' '.join(BOX_SUFFIXES)} files")
    for row in possible:
        if row.recognises(document):
            return row
    raise InputError(f"{document.path}: not {' or '.join(row.name for row in possible)}")


def _holds_boxes(name: str) -> bool:
    return suffix_of(name) in BOX_SUFFIXES and may_hold_boxes(name)


def _documents(root: Path, names: list[str], what: str) -> Iterator[Document]:
    for done, name in enumerate(names):
        task.report(what, done, len(names))
        yield Document(root / name, name.rpartition(".")[0])


def _after(waiting: list[Document], documents: Iterator[Document]) -> Iterator[Document]:
    """Hands the first document over, so that its text is freed once it has been read."""
    yield waiting.pop()
    yield from documents
