"""The part of the Open sheet that runs a model on the photos."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QDoubleSpinBox, QLayout, QPushButton, QSpinBox, QWidget

from nmsviewer.gui.dialogs.inputs import PathField, option_field
from nmsviewer.gui.state.worker import Worker, describe
from nmsviewer.gui.text import as_command, as_control
from nmsviewer.gui.widgets import ui
from nmsviewer.heads.letterbox import PREPARE_WORDS
from nmsviewer.inference import DetectResult, detect
from nmsviewer.inference.kinds import is_hugging_face, is_model, runs_code
from nmsviewer.inference.tiling import DEFAULT_OVERLAP
from nmsviewer.io.loading.load import parse_size
from nmsviewer.model import AmbiguousInput, InputError, Option, Source

_PREPARE_MENUS = (
    ("Colour order", ("RGB", "BGR")),
    ("Pixel values", ("0 to 1", "0 to 255", "ImageNet's")),
    ("Placement", ("Centred", "Top left", "Stretched")),
)
"""For each group of `PREPARE_WORDS`: the title of its menu, and the titles of its words."""
_HINTS = {
    "names": "if the model has none",
    "head": "",
    "input_size": "if the model does not fix it",
}
_ANY_FOLDER = "a new or empty folder"


class ModelOptions(QWidget):
    """The options for running a model: where its candidates go, and how it reads images."""

    def __init__(self) -> None:
        super().__init__()
        self.output = PathField("Save candidates in", _ANY_FOLDER, file=False)
        self._fields = {name: option_field(name, hint) for name, hint in _HINTS.items()}
        self._prepare = []
        tip = "How the model wants its images. Automatic asks the model, or tries the usual ways."
        for (title, titles), words in zip(_PREPARE_MENUS, PREPARE_WORDS, strict=True):
            choices = dict(zip([None, *words], [f"{title}: automatic", *titles], strict=True))
            self._prepare.append(ui.ComboBox(title.lower(), title, tip, choices))
        prepare = ui.holding(ui.column(*self._prepare))
        ui.named(prepare, "prepare", "Prepare", tip)
        self.tile = QSpinBox(maximum=8192, singleStep=320, suffix=" px")
        self.tile.setSpecialValueText("No tiles")
        ui.named(self.tile, "tile", "Tile", "Also run on tiles of this size, to find small objects")
        self._overlap = QDoubleSpinBox(maximum=0.95, singleStep=0.05, value=DEFAULT_OVERLAP)
        ui.named(self._overlap, "tile overlap", "Tile overlap", "The share that two tiles cover")
        for field in (self.tile, self._overlap):
            field.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self._overlap.setEnabled(False)
        self.tile.valueChanged.connect(lambda side: self._overlap.setEnabled(side > 0))
        fields = self.output, *self._fields.values(), prepare, self.tile, self._overlap
        self.setLayout(form := ui.form(*fields))
        form.setContentsMargins(0, 0, 0, 0)

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of `detect`. A size that is mistyped raises `InputError`."""
        arguments = {name: field.value for name, field in self._fields.items()}
        if tile := self.tile.value():
            arguments |= {"tile": tile, "tile_overlap": self._overlap.value()}
        words = filter(None, (menu.value for menu in self._prepare))
        return arguments | {"prepare": " ".join(words) or None}

    def choose(self, option: Option) -> None:
        """Fill in one of the choices in the advice of a question from `detect`."""
        if option.name == "input_size":
            self._fields["input_size"].show_value(parse_size(str(option.value), "input_size"))
        elif option.name == "head":
            self._fields["head"].show_value(option.value)
        elif option.name == "prepare":
            for menu, words in zip(self._prepare, PREPARE_WORDS, strict=True):
                for word in set(words).intersection(str(option.value).split()):
                    menu.show_value(word)


def names_model(path: Path) -> bool:
    """Return whether a path that was typed or chosen is a model, and not a model's candidates."""
    return is_model(path) or (not path.exists() and is_hugging_face(path))


class ModelRunner(QWidget):
    """Runs a model on `worker`, and gives `done` the source of its candidates.

    It is hidden until a model is offered. Unless told otherwise, it saves beside the images.
    """

    def __init__(self, worker: Worker, done: Callable[[Source], None]) -> None:
        super().__init__()
        self._worker, self._done = worker, done
        self.model: Path | None = None
        self._images: Path | None = None
        self._trusted: Path | None = None
        self._suggested: Path | None = None
        self._options = ModelOptions()
        self._options.tile.valueChanged.connect(self._suggest_output)
        tip = "Where to save the candidates, tiles, and what the model does not say of itself."
        self._fold = ui.fold("model options", "Model options", tip, QWidget(), self._options)
        self._bar = ui.ProgressBar()
        self._report = ui.Note("detection")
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
        self._suggested = model and images and _beside(images, model, self._options.tile.value())
        self._options.output.line.setPlaceholderText(str(self._suggested or _ANY_FOLDER))

    def _detect(self) -> None:
        model, images = self.model, self._images
        output = self._options.output.value or self._suggested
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
        if model == self._trusted or not runs_code(model):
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
        ui.discard(self._offers.findChildren(QPushButton))
        self._report.say(text, role)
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
