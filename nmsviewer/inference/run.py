"""Running a model over images, and saving one file of candidates for each."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from nmsviewer.inference.detector import Detector, Overrides, Prediction, Stopwatch, real_names
from nmsviewer.inference.kinds import Function, PathLike, open_model, runs_code
from nmsviewer.inference.onnx_model import function_example
from nmsviewer.inference.output_folder import OutputFolder
from nmsviewer.inference.preparation import read_pixels, trial_images
from nmsviewer.inference.tiling import DEFAULT_OVERLAP, Tiling
from nmsviewer.io.common.atomic import Guard
from nmsviewer.io.common.data_yaml import is_data_yaml, label_file
from nmsviewer.io.common.images import list_images
from nmsviewer.io.common.video import is_video_file, open_video
from nmsviewer.io.loading.load import parse_size
from nmsviewer.io.readers.class_names import names_in_order
from nmsviewer.io.writers import file_stems
from nmsviewer.model import Advice, Array, ImageInfo, InputError, Notice, Option, Settings, Source
from nmsviewer.model.geometry import Size, is_rotated
from nmsviewer.model.text import join_first, pluralize
from nmsviewer.runtime import task
from nmsviewer.runtime.threads import work_ahead
from nmsviewer.suppression import suppress as run_nms

NamesArgument = PathLike | Sequence[str] | Mapping[int, str]

_TIMED_NMS = Settings()
_TIMED_IMAGES = 6
"""So many images run singly and are timed, as in deployment. The rest may run two at a time."""
_NO_TILES = Notice(
    "An overlap has no effect without tiles.",
    warning=True,
    code="no_effect",
    advice=Advice("Set {} too.", Option("tile")),
)


@dataclass(frozen=True)
class DetectResult:
    """The result of `detect`."""

    source: Source
    """Opens the candidates on their images."""
    summary: str
    """What was run and written, and how long it took."""
    notices: tuple[Notice, ...]


def detect(
    model: PathLike | Function,
    images: PathLike,
    output: PathLike,
    *,
    head: str | None = None,
    input_size: int | Size | None = None,
    prepare: str | None = None,
    names: NamesArgument | None = None,
    tile: int | None = None,
    tile_overlap: float | None = None,
    split: str | None = None,
    overwrite: bool = False,
) -> DetectResult:
    """Write a model's candidates from before NMS into `output`, as `<image stem>.npz`.

    An interrupted run keeps the images that are done, and goes on from there.

    Args:
        model: An ONNX or Ultralytics file, a Hugging Face name or folder, or a function from
            H x W x 3 uint8 RGB pixels to N boxes, N scores and N class indices. A box is
            x1 y1 x2 y2 or, if rotated, cx cy w h angle or four corners.
        images: An image, a folder, a video or a data.yaml.
        output: The folder to write. One that holds any other .npz is refused.
        head: The layout of the raw output, such as "yolov8", where the model does not tell.
        input_size: The network's input, as a side or (width, height), where it does not tell.
        prepare: How images become the input, such as "rgb imagenet stretch". Where neither this
            nor the model tells, the usual ways are tried on a few images.
        names: Class names: a list, a mapping from index to name, or a file.
        tile: Also run on square tiles of this many pixels.
        tile_overlap: The share of a tile that the next one covers. By default 0.2.
        split: Which images of a data.yaml to take: "train", "val" or "test".
        overwrite: Write even into a folder that holds other .npz files.

    Returns:
        A `summary` of what was run and how long it took, and `notices`.

    Example:
        >>> model = lambda pixels: ([[0, 0, 50, 50]], [0.9], [0])
        >>> _ = nv.detect(model, "images/", "found/")
        >>> nv.load("found/")
        <Dataset: 6 images, 6 candidates, no truth>
    """
    images, output = Path(images).expanduser(), Path(output).expanduser()
    overlap = DEFAULT_OVERLAP if tile_overlap is None else tile_overlap
    tiling = None if tile is None else Tiling(tile, overlap)
    infos = list_images(images, split=split)
    files = {f"{stem}.npz": info for stem, info in zip(file_stems(infos), infos, strict=True)}
    task.report("Loading the model", 0, 0)
    overrides = Overrides(head, parse_size(input_size, "input_size"), prepare)
    with _with_example(model, images, output):
        detector = open_model(model, overrides)
        class_names = _class_names(detector, names, images)
        detector.choose_preparation(trial_images(infos, tiling))
        origin = tiling.origin(detector) if tiling else detector.origin
        identity = detector.identity, tiling
        folder = OutputFolder(output, class_names, origin, detector.prepared, identity)
        run = _Detection(detector, tiling, folder, files)
        run.all_images(Guard(overwrite=overwrite))

    notices = [*run.notices(), *detector.notices]
    if is_video_file(images):
        notices += open_video(images).notices
    if tile_overlap is not None and not tiling:
        notices.append(_NO_TILES)
    labelled = is_data_yaml(images) and any(label_file(i.path).is_file() for i in infos if i.path)
    source = Source(candidates=output, images=images, truth=images if labelled else None)
    source = replace(source, split=split if is_data_yaml(images) else None)
    return DetectResult(source, "\n".join(run.summary()), tuple(notices))


@contextmanager
def _with_example(model: PathLike | Function, images: Path, output: Path) -> Iterator[None]:
    """Add to the refusal of an unknown ONNX model a program that runs it through a function."""
    try:
        yield
    except InputError as error:
        if callable(model) or error.code != "unknown_head" or runs_code(Path(model)):
            raise
        example = function_example(Path(model).expanduser(), images, output)
        raise InputError(f"{error.cause}.\n{example}", code=error.code) from None


def _class_names(detector: Detector, given: NamesArgument | None, images: Path) -> list[str] | None:
    """Return the names given, or else the model's own, or else those of a data.yaml that fit."""
    origin, count = detector.name, detector.class_count
    if isinstance(given, str | os.PathLike):
        origin, names = str(given), names_in_order(Path(given).expanduser()) or None
    elif isinstance(given, Mapping):
        names = [str(given.get(index, index)) for index in range(max(given, default=-1) + 1)]
    else:
        names = detector.names if given is None else real_names(list(given))
    if names and count not in (None, len(names)):
        raise InputError(
            f"{origin}: {pluralize(len(names), 'class name')} for a model that scores "
            f"{pluralize(count or 0, 'class')}",
            code="wrong_class_count",
        )
    if not names and is_data_yaml(images):
        with suppress(InputError):  # it need not have any
            names = names_in_order(images)
            return names if count in (None, len(names)) else None
    return names


def _with_prefix(count: int) -> str:
    for prefix, unit in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= unit:
            return f"{count / unit:.2f} {prefix}"
    return f"{count} "


class _Detection:
    """One pass of a model over the images, and what it learns on the way."""

    def __init__(
        self,
        detector: Detector,
        tiling: Tiling | None,
        folder: OutputFolder,
        files: dict[str, ImageInfo],
    ) -> None:
        self._detector, self._tiling, self._folder, self._files = detector, tiling, folder, files
        self._stopwatch = Stopwatch()
        self._candidates = self._written = self._kept = 0
        self._unreadable: dict[str, InputError] = {}

    def all_images(self, guard: Guard) -> None:
        """Write the file of each image that is not done yet."""
        run_nms([[0, 0, 1, 1]], [1.0], [0], _TIMED_NMS)  # loads the kernels before they are timed
        self._folder.claim(guard, self._is_repeated)
        pending = self._pending()
        for file, pixels in pending:
            self._save(file, pixels, self._predict(pixels))
            if self._written == _TIMED_IMAGES and (half := self._half_detector()):
                self._two_at_a_time(half, pending)
        if len(self._unreadable) == len(self._files):
            raise next(iter(self._unreadable.values()))
        task.report("Detecting", len(self._files), len(self._files))

    def summary(self) -> Iterator[str]:
        """Yield the lines that tell what was done."""
        detector, tiling = self._detector, self._tiling
        tiles = f", on tiles of {tiling.side} and on the whole image" if tiling else ""
        yield f"Ran {detector.description}{tiles}."
        if detector.why_prepared:
            way = f' as "{detector.prepared}",' if detector.prepared else ""
            yield f"Prepared the images{way} {detector.why_prepared}."
        if self._written:
            counts = pluralize(self._candidates, "candidate"), pluralize(self._written, "image")
            yield f"Wrote {counts[0]}, for {counts[1]}, to {self._folder.path}."
        if self._kept:
            yield f"An earlier run had already done {pluralize(self._kept, 'image')}."
        yield from self._stopwatch.report(detector.device)
        if (flops := detector.flops()) is not None:
            yield f"About {_with_prefix(flops)}FLOPs a pass, in convolutions and matrix products."
        yield f"NMS was timed at a score of {_TIMED_NMS.score} and an IoU of {_TIMED_NMS.iou}."

    def notices(self) -> Iterator[Notice]:
        """Yield warnings of images left out, of an empty result, and of another run's files."""
        if errors := list(self._unreadable.values()):
            skipped = pluralize(len(errors), "image")
            cause = f"Skipped {skipped} that could not be read, such as {errors[0].cause}."
            yield Notice(cause, warning=True, code="unreadable_images")
        if self._written and not (self._candidates or self._kept):
            cause = "The model gave no candidate in any image. Is it trained, and for such images?"
            yield Notice(cause, warning=True, code="no_candidates")
        if others := self._folder.others():
            cause = f"{self._folder.path} still holds files of another run: {join_first(others)}."
            yield Notice(cause, warning=True, code="other_files")

    def _pending(self) -> Iterator[tuple[str, Array]]:
        """Yield the file and the pixels of each image that is not done yet."""
        readings = work_ahead(lambda file: read_pixels(self._files[file]), self._files)
        for done, (file, reading) in enumerate(readings):
            task.report("Detecting", done, len(self._files))
            try:
                pixels = reading.result()
            except InputError as error:  # one damaged image should not cost the whole run
                self._unreadable[file] = error
                continue
            if self._folder.is_done(file, pixels):
                self._kept += 1
            else:
                yield file, pixels

    def _half_detector(self) -> Detector | None:
        """Return the model to run two at a time, or None where that would not pay."""
        # A few images would not repay its loading, and tiled ones are too large to queue.
        left = len(self._files) - self._written - self._kept
        return None if self._tiling or left < _TIMED_IMAGES else self._detector.on_half_the_cores()

    def _two_at_a_time(self, detector: Detector, images: Iterable[tuple[str, Array]]) -> None:
        predictions = work_ahead(lambda image: detector.predict(image[1], Stopwatch()), images, 2)
        for (file, pixels), prediction in predictions:
            self._save(file, pixels, prediction.result())

    def _save(self, file: str, pixels: Array, prediction: Prediction) -> None:
        if self._written < _TIMED_IMAGES:
            self._folder.latency = self._stopwatch.latency(self._detector.device)
        self._folder.save(file, pixels, prediction)
        self._candidates += len(prediction.scores)
        self._written += 1

    def _is_repeated(self, files: list[str]) -> bool:
        """Return whether the model gives one finished image's file again; True if none is left."""
        for file in filter(self._files.__contains__, files):
            task.current().check()
            try:
                pixels = read_pixels(self._files[file])
            except InputError:
                continue
            if self._folder.is_made_from(file, pixels):
                return self._folder.holds(file, self._predict(pixels))
        return True

    def _predict(self, pixels: Array) -> Prediction:
        if self._tiling:
            prediction = self._tiling.predict(self._detector, pixels, self._stopwatch)
        else:
            prediction = self._detector.predict(pixels, self._stopwatch)
        # Unusable rows are saved all the same, to be counted when the folder is opened.
        timed = prediction.usable()
        if is_rotated(prediction.boxes) and not self._written:
            run_nms([[0, 0, 1, 1, 0]], [1.0], [0], _TIMED_NMS)  # they have their own kernels
        with self._stopwatch.stage("NMS"):
            run_nms(*timed, _TIMED_NMS)
        self._stopwatch.next_image()
        return prediction
