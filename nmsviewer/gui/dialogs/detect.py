"""Run a detector on images or a video, and open its candidates."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QFontDatabase, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDoubleSpinBox, QGridLayout, QSpinBox, QWidget

from nmsviewer.gui.dialogs.inputs import PathField, SizeField, choice_field
from nmsviewer.gui.state.worker import Worker, describe
from nmsviewer.gui.text import as_control
from nmsviewer.gui.widgets import ui
from nmsviewer.heads.letterbox import PREPARE_WORDS
from nmsviewer.inference import DetectResult, detect
from nmsviewer.inference.kinds import kind_of
from nmsviewer.inference.tiling import DEFAULT_OVERLAP
from nmsviewer.model import InputError, Option, Source

_PREPARE_MENUS = (
    ("Colour order", ("RGB", "BGR")),
    ("Pixel values", ("0 to 1", "0 to 255", "ImageNet's")),
    ("Placement", ("Centred", "Top left", "Stretched")),
)
"""A menu's title, and those of its words, for each of `PREPARE_WORDS`."""


class ModelOptions(QWidget):
    """The options for running a model, but for the paths of the model, images and output."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._names = PathField("Class names", None, "if the model has none", folder=False)
        self._head = choice_field("head", None)
        self._size = SizeField("input_size", None, "if the model does not fix it")
        self._prepare = []
        tip = "How the model wants its images. Automatic asks the model, or tries the usual ways."
        for (title, titles), words in zip(_PREPARE_MENUS, PREPARE_WORDS, strict=True):
            choices = dict(zip([None, *words], [f"{title}: automatic", *titles], strict=True))
            self._prepare.append(ui.ComboBox(title.lower(), title, tip, choices))
        prepare = ui.holding(ui.row(*((menu, 1) for menu in self._prepare)))
        ui.named(prepare, "prepare", "Prepare", tip)
        self._tile = QSpinBox(maximum=8192, singleStep=320, suffix=" px")
        self._tile.setSpecialValueText("No tiles")
        ui.named(
            self._tile, "tile", "Tile", "Also run on tiles of this size, to find small objects"
        )
        self._overlap = QDoubleSpinBox(maximum=0.95, singleStep=0.05, value=DEFAULT_OVERLAP)
        ui.named(
            self._overlap, "tile overlap", "Tile overlap", "The share that the next one covers"
        )
        for field in (self._tile, self._overlap):
            field.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self._overlap.setEnabled(False)
        self._tile.valueChanged.connect(lambda side: self._overlap.setEnabled(side > 0))
        self._form = ui.form(
            self._names, self._head, self._size, prepare, self._tile, self._overlap
        )
        self._form.setContentsMargins(0, 0, 0, 0)
        self.setLayout(self._form)
        for signal in (
            *(menu.currentIndexChanged for menu in (self._head, *self._prepare)),
            *(self._names.changed, self._size.textChanged),
            *(self._tile.valueChanged, self._overlap.valueChanged),
        ):
            signal.connect(self.changed)

    @property
    def tile(self) -> int:
        """The side of the tiles, or 0 for none."""
        return self._tile.value()

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of `detect`. A size that is mistyped raises `InputError`."""
        words = filter(None, (menu.currentData() for menu in self._prepare))
        tiles = {"tile": self.tile, "tile_overlap": self._overlap.value()} if self.tile else {}
        return {
            "head": self._head.currentData(),
            "input_size": self._size.pixels,
            "prepare": " ".join(words) or None,
            "names": self._names.path,
            **tiles,
        }

    def choose(self, option: Option) -> None:
        """Fill in one of the choices in the advice of a question from `detect`."""
        if option.name == "input_size":
            self._size.setText(str(option.value))
        for menu in {"head": [self._head], "prepare": self._prepare}.get(option.name, []):
            for word in str(option.value).split():
                if (index := menu.findData(word)) >= 0:
                    menu.setCurrentIndex(index)

    def align_with(self, form: QGridLayout) -> None:
        """Give the labels here and those of a `ui.form` beside it the same width."""
        forms = form, self._form
        labels = [one.itemAtPosition(row, 0) for one in forms for row in range(one.rowCount())]
        widgets = (item.widget() for item in labels if item)
        width = max(one.sizeHint().width() for one in widgets if one and one is not self)
        for one in forms:
            one.setColumnMinimumWidth(0, width)


class DetectDialog(ui.Dialog):
    """Runs a detector on `worker`, and gives `done` the source of its candidates.

    It starts with the images of `base`, and suggests a folder for the candidates beside them.
    """

    def __init__(
        self,
        parent: QWidget,
        worker: Worker,
        base: Source,
        done: Callable[[Source], None],
        model: Path | None = None,
    ) -> None:
        super().__init__(parent, "Detect with a Model", 680)
        self._worker, self._base, self._done = worker, base, done
        self._trusted: Path | None = None
        self._model = PathField("Model", model, ".onnx, .pt, or a Hugging Face name or folder")
        self._images = PathField(
            "Images", base.images, "an image, a folder, a video, or a data.yaml"
        )
        self._output = PathField("Save candidates in", None, "a new or empty folder", file=False)
        self._options = ModelOptions()
        for changed in (self._model.changed, self._images.changed, self._options.changed):
            changed.connect(self._suggest_output)
        self._suggest_output()
        self._notices = ui.label(wrap=True, name="detection notices")
        self._bar = ui.ProgressBar()
        self._report = ui.label(wrap=True, name="detection")
        self._report.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._start = ui.button("detect", "Detect", self._detect, role="primary")
        self._close = ui.button("close", "Close", self._stop_or_close)
        self._start.setDefault(True)
        fields = ui.form(self._model, self._images, self._output)
        fields.addWidget(self._options, fields.rowCount(), 0, 1, 2)
        self._options.align_with(fields)
        buttons = ui.row(ui.STRETCH, self._close, self._start)
        messages = self._bar, self._report, self._notices
        self.setLayout(ui.column(fields, *messages, ui.STRETCH, buttons, margin=14, spacing=10))
        worker.progressed.connect(self._bar.show_progress)
        self.finished.connect(worker.drop)
        self._say("")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Cancel):  # Esc keeps the form, as Cancel does
            self._stop_or_close()
        else:
            super().keyPressEvent(event)

    def _suggest_output(self) -> None:
        model, images = self._model.path, self._images.path
        self._output.suggest(model and images and _beside(images, model, self._options.tile))

    def _detect(self) -> None:
        model, images, output = self._model.path, self._images.path, self._output.path
        try:
            if not (model and images and output):
                raise InputError("Choose a model and the images.")
            options = self._options.arguments()
        except InputError as error:
            self._fail(error)
            return
        if not self._may_load(model):
            return
        self._say("", running=True)
        work = partial(detect, model, images, output, **options)
        self._worker.submit(work, self._finish, partial(self._ask_or_fail, work))

    def _ask_or_fail(self, work: Callable[..., DetectResult], error: Exception) -> None:
        """Run `work` again if it met other files, and the user agrees to replace them."""
        if not (isinstance(error, InputError) and error.code == "output_exists"):
            self._fail(error)
            return
        question = f"{error.cause}. Replace those of the same images?"
        if ui.agrees(self, "Replace Files?", question, ui.Answer.No):
            self._worker.submit(partial(work, overwrite=True), self._finish, self._fail)
        else:
            self._say(f"{error.cause}. Choose another folder.", role="bad")

    def _may_load(self, model: Path) -> bool:
        """Ask, once for each file, before loading one that runs code."""
        if model == self._trusted or not kind_of(model).runs_code:
            return True
        question = (
            "Loading a .pt file runs any code that it holds, with your rights on this computer. "
            "Do you trust where this model comes from?"
        )
        if ui.agrees(self, "Run This Model?", question, ui.Answer.No):
            self._trusted = model
        return model == self._trusted

    def _stop_or_close(self) -> None:
        if self._start.isEnabled():
            self.reject()
        else:
            self._worker.drop()
            self._say("Cancelled. Detect goes on from the images that are done.")

    def _finish(self, result: DetectResult) -> None:
        notices = "\n".join(notice.worded(as_control) for notice in result.notices)
        self._say(result.summary, notices=notices)
        self._close.setDefault(True)
        source, base = result.source, self._base
        if source.images == base.images and base.truth:  # it is the truth of these images
            truth = {k: vars(base)[k] for k in ("truth", "truth_columns", "truth_units")}
            source = replace(source, **truth, names=base.names, truth_names=base.truth_names)
        self._done(source)

    def _fail(self, error: Exception) -> None:
        # The fields that the advice names are in this dialog.
        text = error.worded(as_control) if isinstance(error, InputError) else describe(error)
        self._say(text, role="bad")

    def _say(self, text: str, *, running: bool = False, role: str = "", notices: str = "") -> None:
        self._notices.setText(notices)
        self._notices.setVisible(bool(notices))
        self._report.setText(text)
        ui.set_role(self._report, role)
        self._bar.setVisible(running)
        self._start.setEnabled(not running)
        self._close.setText("Cancel" if running else "Close")
        self.adjustSize()


def _beside(images: Path, model: Path, tile: int) -> Path:
    """Return a folder of this model's own, such as run1-best-3fa9c1, which it will find again.

    Checkpoints are often all best.pt, so the digits tell where the file is, and when it was saved.
    """
    identity: list[object] = [model.resolve()]
    with suppress(OSError):  # a name on the hub
        identity.append(model.stat().st_mtime_ns)
    run = [up.name for up in model.parents if up.name not in ("", "..", "weights", "onnx")]
    words = [*run[:1], model.stem, *([f"tiles{tile}"] if tile else [])]
    name = "-".join([*words, hashlib.sha256(ascii(identity).encode()).hexdigest()[:6]])
    return images.absolute().parent / f"{images.stem}-candidates" / name
