"""The part of the Open sheet that runs a model on the photos."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from PySide6.QtCore import Signal
from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QDoubleSpinBox, QLayout, QPushButton, QSpinBox, QWidget

from nmsviewer.gui.dialogs.inputs import PathField, SizeField, choice_field
from nmsviewer.gui.state.worker import Worker, describe
from nmsviewer.gui.text import as_command, as_control
from nmsviewer.gui.widgets import ui
from nmsviewer.heads.letterbox import PREPARE_WORDS
from nmsviewer.inference import DetectResult, detect
from nmsviewer.inference.hugging_face import is_hugging_face
from nmsviewer.inference.kinds import is_model, kind_of
from nmsviewer.inference.tiling import DEFAULT_OVERLAP
from nmsviewer.model import AmbiguousInput, InputError, Option, Source

_PREPARE_MENUS = (
    ("Colour order", ("RGB", "BGR")),
    ("Pixel values", ("0 to 1", "0 to 255", "ImageNet's")),
    ("Placement", ("Centred", "Top left", "Stretched")),
)
"""A menu's title, and those of its words, for each of `PREPARE_WORDS`."""


class ModelOptions(QWidget):
    """The options for running a model, under the field for its `output`."""

    changed = Signal()

    def __init__(self, output: PathField) -> None:
        super().__init__()
        self._names = PathField("Class names", None, "if the model has none", folder=False)
        self._head = choice_field("head", None)
        self._size = SizeField("input_size", None, "if the model does not fix it")
        self._prepare = []
        tip = "How the model wants its images. Automatic asks the model, or tries the usual ways."
        for (title, titles), words in zip(_PREPARE_MENUS, PREPARE_WORDS, strict=True):
            choices = dict(zip([None, *words], [f"{title}: automatic", *titles], strict=True))
            self._prepare.append(ui.ComboBox(title.lower(), title, tip, choices))
        prepare = ui.holding(ui.column(*self._prepare))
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
        fields = output, self._names, self._head, self._size, prepare, self._tile, self._overlap
        self.setLayout(form := ui.form(*fields))
        form.setContentsMargins(0, 0, 0, 0)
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


def names_model(path: Path) -> bool:
    """Return whether a path that was typed or chosen is a model, and not a model's candidates."""
    return is_model(path) or (not path.exists() and is_hugging_face(path))


class ModelRunner(QWidget):
    """Runs a model on `worker`, and gives `done` the source of its candidates.

    It is hidden until a model is offered, and suggests a folder for the candidates by the images.
    """

    def __init__(self, worker: Worker, done: Callable[[Source], None]) -> None:
        super().__init__()
        self._worker, self._done = worker, done
        self.model: Path | None = None
        self._images: Path | None = None
        self._trusted: Path | None = None
        self._output = PathField("Save candidates in", None, "a new or empty folder", file=False)
        self._options = ModelOptions(self._output)
        self._options.changed.connect(self._suggest_output)
        tip = "Where to save the candidates, tiles, and what the model does not say of itself."
        self._fold = ui.fold("model options", "Model options", tip, QWidget(), self._options)
        self._bar = ui.ProgressBar()
        self._report = ui.label(wrap=True, name="detection")
        self._report.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._offers = ui.holding(ui.column())
        self._start = ui.button("detect", "Run the Model", self._detect, role="primary")
        self._stop = ui.button("stop", "Stop", self.stop)
        buttons = ui.row(self._start, self._stop, (self._bar, 1), ui.STRETCH)
        self.setLayout(ui.column(self._fold, buttons, self._report, self._offers))
        worker.progressed.connect(self._bar.show_progress)

    def offer(self, model: Path | None, images: Path | None) -> None:
        """Offer to run `model` on `images`, in place of any run that is under way."""
        self.model, self._images = model, images
        self._worker.drop()
        self._suggest_output()
        self._say("")
        self.setVisible(model is not None)

    def stop(self) -> bool:
        """Stop the model, and return whether it was running."""
        if is_running := not self._stop.isHidden():
            self._worker.drop()
            self._say("Stopped. The next run goes on from the images that are done.")
        return is_running

    def _suggest_output(self) -> None:
        model, images = self.model, self._images
        self._output.suggest(model and images and _beside(images, model, self._options.tile))

    def _detect(self) -> None:
        model, images, output = self.model, self._images, self._output.path
        try:
            if not (model and images and output):
                raise InputError("Choose the photos to run it on.")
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
            self._say(f"{error.cause}. Choose another folder, in Model options.", role="bad")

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

    def _finish(self, result: DetectResult) -> None:
        notices = (notice.worded(as_control) for notice in result.notices)
        self._say("\n".join([result.summary, *notices]), role="muted")
        ui.set_role(self._start, "")
        self._done(result.source)

    def _fail(self, error: Exception) -> None:
        """Show an error, with a button for each answer if it is a question."""
        if not isinstance(error, InputError):
            self._say(describe(error), role="bad")
            return
        options = error.advice.options if error.advice else ()
        answers = [one for one in options if isinstance(error, AmbiguousInput) and one.value]
        text, program = error.cause if answers else error.worded(as_control), ""
        if error.code == "unknown_head":
            text, _, program = text.partition("\n\n")
        self._say(text, role="bad")
        offers = cast(QLayout, self._offers.layout())
        for answer in answers:
            button = ui.button("model answer", as_command(answer), partial(self._answer, answer))
            offers.addWidget(button)
        if program:
            copy = partial(QGuiApplication.clipboard().setText, program)
            offers.addWidget(ui.button("copy example", "Copy the Python Example", copy))
        if options and not (answers or self._fold.isExpanded()):
            self._fold.toggleButton().click()

    def _answer(self, option: Option) -> None:
        self._options.choose(option)
        self._detect()

    def _say(self, text: str, *, running: bool = False, role: str = "") -> None:
        for button in self._offers.findChildren(QPushButton):
            button.hide()
            button.deleteLater()
        self._report.setText(text)
        self._report.setVisible(bool(text))
        ui.set_role(self._report, role)
        ui.set_role(self._start, "primary")
        self._start.setVisible(not running)
        self._stop.setVisible(running)
        self._bar.setVisible(running)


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
