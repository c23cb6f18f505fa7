"""Plain text in a box: about the data, and about the program."""

from importlib.metadata import version

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from nmsviewer.gui.text import with_severity
from nmsviewer.gui.widgets import ui
from nmsviewer.io.common.files import sample_source
from nmsviewer.model import Dataset
from nmsviewer.model.text import pluralize

_SAMPLE_CREDIT = (
    "The sample's photo is by the US Department of Agriculture, and in the public domain. Its "
    "slices are model-labelled, and the other scenes are generated from them."
)

MOUSE = """\
On the image
  Wheel, or pinch: zoom.  Drag, or arrow keys: pan.
  Hover: what happened to a box.  Click: select it; again, the next one down the pile.
  Right click, here or on a plot: Export Image.

In the sandbox and the lessons
  Drag an empty place: draw a box.  Drag a box: move it.  Drag its edge: resize it.
  Arrow keys: move the selected box; with Shift, resize it.  Middle button: pan.
  B, Shift+B: select the next or the previous box.  F11 or Ctrl+Shift+F: present.
  Page Down, Page Up: forward and back through the steps, the answer and the lessons.

Without a mouse
  Select a box under Lists > Boxes, and a missed object in the Errors workspace.

The menus show every other key. On a Mac, Ctrl is ⌘, and Page Down and Page Up are Fn+↓ and Fn+↑."""


class TextDialog(ui.Dialog):
    """Shows plain text that can be selected and copied."""

    def __init__(self, parent: QWidget, title: str, text: str) -> None:
        super().__init__(parent, title, 640, ui.font_scaled(340))
        page = QPlainTextEdit(readOnly=True, plainText=text, tabChangesFocus=True)
        ui.named(page, "text", title)
        self.set_parts(page)


def about_program() -> str:
    """Return the version, the licence and the sample's credit."""
    what = "An inspector for non-maximum suppression. MIT licence."
    return f"nmsviewer {version('nmsviewer')}\n{what}\n\n{_SAMPLE_CREDIT}"


def about_data(dataset: Dataset) -> str:
    """Return a dataset's counts, its files, and the notices on how they were read."""
    objects = None if dataset.truth is None else int(dataset.truth.objects_by_image.sum())
    counts = [
        pluralize(len(dataset), "image"),
        pluralize(len(dataset.candidates), "candidate"),
        "no ground truth" if objects is None else pluralize(objects, "object"),
        pluralize(len(dataset.classes), "class"),
    ]
    options = dataset.source.options | {"edits": None} if dataset.source else {}
    files = [f"{name.replace('_', ' ')}: {value}" for name, value in options.items() if value]
    notes = map(with_severity, dataset.notices)
    credit = _SAMPLE_CREDIT if dataset.source == sample_source() else ""
    return "\n\n".join(filter(None, [", ".join(counts), "\n".join(files), *notes, credit]))
