"""What all kinds of model have in common: pixels go in, and timed candidates come out."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.model import Advice, Array, InputError, Notice, Option
from nmsviewer.model.dataset import Latency, Origin
from nmsviewer.model.geometry import Size, is_rotated
from nmsviewer.model.shell import install_command


class Stopwatch:
    """Times the stages of each image."""

    def __init__(self) -> None:
        self._images: list[dict[str, float]] = []
        self._current: dict[str, float] = defaultdict(float)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Add the time of the work inside to a stage of the current image."""
        start = perf_counter()
        yield
        self._current[name] += 1000 * (perf_counter() - start)

    def next_image(self) -> None:
        """End the current image."""
        self._images.append(self._current)
        self._current = defaultdict(float)

    def latency(self, device: str | None) -> Latency:
        """Return the median time of the images so far, without their NMS."""
        stages = (time for name, time in self.milliseconds().items() if name != "NMS")
        return Latency(len(self._images), round(sum(stages), 3), device)

    def milliseconds(self) -> dict[str, float]:
        """Return each stage's median, without the first image of several, which warms up."""
        images = self._images[1:] or self._images
        return {name: median(image[name] for image in images) for name in images[0]}

    def report(self, device: str | None) -> Iterator[str]:
        """Yield the lines that give the time of each stage, and their total."""
        total = sum((stages := self.milliseconds()).values())
        yield f"Median time for one image{f', on {device}' if device else ''}:"
        yield from (f"  {name:<14}{time:9.2f} ms" for name, time in stages.items())
        yield f"  {'total':<14}{total:9.2f} ms, or {1000 / total:.1f} frames a second"


class Prediction(NamedTuple):
    """One image's candidates."""

    boxes: Array
    """x1 y1 x2 y2 in the image's pixels, unclipped; if rotated, cx cy w h angle or corners."""
    scores: Array
    labels: Array
    """The model's class indices."""
    tiles: Array | None = None
    """T x 4, if the image was sliced."""
    tile: Array | None = None
    """For each box, its row of `tiles`."""

    def usable(self) -> tuple[Array, Array, Array]:
        """Return the boxes, scores and labels of the rows that are finite, and not inverted."""
        boxes, scores, labels = self[:3]
        good = np.isfinite(boxes).all(axis=tuple(range(1, boxes.ndim))) & np.isfinite(scores)
        if boxes.ndim == 2:
            good &= (boxes[:, 2:4] >= (0 if is_rotated(boxes) else boxes[:, :2])).all(axis=1)
        return boxes[good], scores[good], labels[good]


@dataclass(frozen=True)
class Overrides:
    """What the user says about a model, where it does not tell."""

    head: str | None = None
    input_size: Size | None = None
    prepare: str | None = None


class Detector(ABC):
    """A model that is ready to run."""

    name: str
    description: str
    """The model's name, and how it is run."""
    identity: object
    """What tells this model and its options from others. Its `repr` is stamped on each file."""
    origin: Origin = Origin()
    device: str | None = None
    names: list[str] | None = None
    class_count: int | None = None
    notices: Sequence[Notice] = ()
    prepared = ""
    """How images become the input, in the words of the option `prepare`, if that is known."""
    why_prepared = ""
    """Why they are prepared so, such as "as you chose"."""

    @abstractmethod
    def predict(self, pixels: Array, stopwatch: Stopwatch) -> Prediction:
        """Return the candidates in height x width x 3 uint8 RGB pixels."""

    def choose_preparation(self, images: Iterable[Array]) -> None:  # noqa: B027
        """Find out on some images how to prepare them, unless that is known, or ask."""

    def on_half_the_cores(self) -> "Detector | None":
        """Return this model for two threads to run at once, if that is quicker than in turn."""
        return None

    def flops(self) -> int | None:
        """Return the arithmetic of one forward pass, if it can be counted."""
        return None


def real_names(names: object) -> list[str] | None:
    """Return a list, or a mapping from indices, as class names. Placeholders count as none."""
    if isinstance(names, dict) and set(map(str, names)) == set(map(str, range(len(names)))):
        names = [names[index] for index in sorted(names, key=int)]
    if not isinstance(names, list | tuple):
        return None
    real = any(str(name) not in (str(k), f"class{k}", f"LABEL_{k}") for k, name in enumerate(names))
    return [str(name) for name in names] if real else None


def no_effect(cause: str, *options: str) -> list[Notice]:
    """Return a warning for each option that was given in vain."""
    advice = (Advice("Leave out {}.", Option(name)) for name in options)
    return [Notice(cause, warning=True, code="no_effect", advice=one) for one in advice]


def library(module: str, purpose: str, packages: str) -> Any:
    """Import one of the user's own libraries, or say what to install."""
    try:
        return import_module(module)
    except ImportError as error:
        cause = f"{purpose}: install it with `{install_command(packages)}` ({error})."
        raise InputError(cause, code="missing_library") from error


@contextmanager
def library_errors(what: str) -> Iterator[None]:
    """Report any failure of another library, whose errors share no narrower base, as `what`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what}: {' '.join(str(error).split())}", code="model_failed") from error


def torch_device(torch: Any) -> str:
    """Return the quickest device that this PyTorch offers."""
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
