"""Plain text in a box: about the data, and about the program."""

from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from nmsviewer.formats.bundled import sample_source
from nmsviewer.gui.widgets.basics import STRETCH, button, column, named, row
from nmsviewer.model import Dataset
from nmsviewer.model.phrases import counted

SAMPLE_CREDIT = (
    "The sample's photo is by the US Department of Agriculture, and in the public domain. Its "
    "slices are model-labelled, and the other scenes are generated from them."
)

MOUSE = """\
On the photo
  Wheel: zoom.  Drag, or arrow keys: pan.
  Hover: what happened to a box.  Click: select it; again, the next one down the pile.
  Right click, here or on a plot: save it as a picture.

In the sandbox and the lessons
  Drag an empty place: draw a box.  Drag a box: move it.  Drag its edge: resize it.
  Arrow keys: move the selected box; with Shift, resize it.  Middle button: pan.

The menus show every other key."""


class TextDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, text: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.resize(640, 340)
        page = QPlainTextEdit(readOnly=True, plainText=text, tabChangesFocus=True)
        named(page, "text", title)
        self.setLayout(column(page, row(STRETCH, button("Close", self.accept)), margin=12))


def about_data(dataset: Dataset) -> str:
    counts = [
        counted(len(dataset), "image"),
        counted(len(dataset.candidates), "candidate"),
        "no ground truth" if dataset.truth is None else counted(len(dataset.truth), "object"),
        counted(len(dataset.classes), "class"),
    ]
    options = vars(dataset.source) if dataset.source else {}
    files = [f"{name.replace('_', ' ')}: {value}" for name, value in options.items() if value]
    notes = [f"Warning: {n.text}" if n.warning else n.text for n in dataset.notices]
    credit = SAMPLE_CREDIT if dataset.source == sample_source() else ""
    return "\n\n".join(filter(None, [", ".join(counts), "\n".join(files), *notes, credit]))
