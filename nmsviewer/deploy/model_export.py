"""The user's ONNX model with the decoding and the NMS inside, and the run that checks it."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from nmsviewer.deploy.exporting import fit
from nmsviewer.deploy.graph import OLDEST_OPSET, PREFIX, Graph, detections
from nmsviewer.deploy.numbering import indexed_by, number_classes, with_saved_indices
from nmsviewer.deploy.targets import Refusal, target_for
from nmsviewer.inference.detector import Overrides, Stopwatch, library, library_errors
from nmsviewer.inference.network import SCALE_INPUT, SIZES_INPUT, Network
from nmsviewer.inference.onnx_model import NMS_INSIDE, OnnxModel
from nmsviewer.inference.output_folder import recorded_preparation
from nmsviewer.inference.preparation import describe_input, read_pixels, sample_photos, trial_images
from nmsviewer.io.common.atomic import NO_INPUTS, Guard, inputs_of, write_atomically
from nmsviewer.io.common.images import list_images
from nmsviewer.io.common.limits import naming
from nmsviewer.io.writers import GIVE_MODEL_NAMES
from nmsviewer.model import (
    AmbiguousInput,
    Array,
    Classes,
    Dataset,
    Goal,
    ImageInfo,
    InputError,
    Notice,
    Outcome,
    Scoring,
    Settings,
)
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.text import join_first, pluralize
from nmsviewer.runtime import task
from nmsviewer.suppression import suppress, suppress_dataset

OUTPUT = "detections"

_OLDEST_IR = 6  # that of the oldest opset
# Ultralytics would take a file with these keys for one of its own, and fail on its output.
_ULTRALYTICS_KEYS = (
    *("description", "author", "date", "version", "docs", "stride", "task", "head", "batch"),
    *("imgsz", "args", "channels", "end2end", "kpt_shape", "kpt_names"),
)


class EmbeddableModel(OnnxModel):
    """A model that can be given an NMS, and run with it."""

    def with_nms(self, settings: Settings) -> bytes:
        """Return the file of a model whose only output is `OUTPUT`. Classes are its indices."""
        onnx = library("onnx", "Changing an ONNX model needs the onnx extra", "onnx onnxruntime")
        if self.head.layout.rotated:
            cause = f"{self.path}: its boxes are rotated, and ONNX has NMS only for upright ones"
            raise InputError(cause, code="needs_upright")
        if self._batch > 1:
            raise InputError(
                f"{self.path}: it takes {self._batch} images at once, and `{OUTPUT}` is for one: "
                "export it with a batch of 1",
                code="fixed_batch",
            )
        with library_errors(f"{self.path}: NMS cannot be added to it"), naming(self.path):
            model = _modern(onnx, onnx.load(self.path, format="protobuf"))
            self._append_nms(model.graph, settings)
            _relabel(onnx, model)
            del model.graph.output[:]
            kind = onnx.TensorProto.FLOAT
            model.graph.output.append(onnx.helper.make_tensor_value_info(OUTPUT, kind, ["kept", 6]))
            return bytes(model.SerializeToString())

    def describe_input(self) -> str:
        """Return in words what the model must be fed."""
        image = describe_input(self.preprocessing, self.channels)
        if self._padded:
            padding = "resized in its own shape, and padded with 0 at the right and below"
            image = image.replace("stretched to fit", padding)
        others = {
            SIZES_INPUT: "that input's width and height",
            SCALE_INPUT: "the factors by which the image's height and width were multiplied",
        }
        fed = (f"`{name}` as {value}" for name, value in others.items() if name in self._inputs)
        return ", and ".join([f"an image as {image}", *fed])

    def running(self, file: bytes) -> Self:
        """Return this model as it is in a file from `with_nms`: `forward` gives its detections."""
        import onnxruntime

        other = copy(self)
        options, providers = self._session.get_session_options(), self._session.get_providers()
        with library_errors(f"{self.path}: onnxruntime cannot load it with the NMS inside"):
            other._session = onnxruntime.InferenceSession(file, options, providers)
        return other

    def _append_nms(self, graph: Any, settings: Settings) -> None:
        layout = self.head.layout
        output = self.outputs.joined(self.blank_outputs())
        sample = layout.table(output)
        assert sample is not None  # or the head would not have been chosen
        _fix_input(graph, self._image.name, self.size if layout.units == "strides" else None)
        own = f"{PREFIX}own_{OUTPUT}"
        _rename(graph, OUTPUT, own)
        op, tensors = Graph(graph), [own if name == OUTPUT else name for name in self.outputs.names]
        if self.outputs.form == "class rows":
            tensors[1] = op("Transpose", op("Reshape", tensors[1], [sample.shape[1] - 4, -1]))
        table = _table(op, tensors, output, sample)
        kept = detections(op, table, self._image.name, layout, sample, self.size, settings)
        _rename(graph, kept, OUTPUT)


def _table(op: Graph, tensors: list[str], output: Array, sample: Array) -> str:
    """Return the model's outputs as one table. `output` and `sample` show how they become one."""
    tensors, width = [op.cast(tensor, np.float32) for tensor in tensors], sample.shape[1]
    if len(tensors) > 1:  # the boxes, and then parts of equal width
        widths = [4] + [(width - 4) // (len(tensors) - 1)] * (len(tensors) - 1)
        parts = (op("Reshape", t, [-1, w]) for t, w in zip(tensors, widths, strict=True))
        return op("Concat", *parts, axis=1)
    if np.array_equal(output.reshape(output.shape[-2:]), sample, equal_nan=True):
        return op("Reshape", tensors[0], [-1, width])
    return op("Transpose", op("Reshape", tensors[0], [width, -1]))


def _relabel(onnx: Any, model: Any) -> None:
    """Mark the model as ours, and drop its exporter's notes, which hold paths from its machine."""
    stated = {p.key: p.value for p in model.metadata_props if p.key not in _ULTRALYTICS_KEYS}
    onnx.helper.set_model_props(model, stated | {NMS_INSIDE: "true"})
    onnx.helper.strip_doc_string(model)
    for part in (model.graph, *model.graph.node):
        del part.metadata_props[:]


def _modern(onnx: Any, model: Any) -> Any:
    """Return the model in an opset that has all the operators that NMS needs."""
    opsets = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    if min(opsets) < OLDEST_OPSET:
        model = onnx.version_converter.convert_version(model, OLDEST_OPSET)
    model.ir_version = max(model.ir_version, _OLDEST_IR)
    return model


def _fix_input(graph: Any, name: str, size: tuple[int, int] | None) -> None:
    """Let the model take only one image, and only of `size` if there is one."""
    (image,) = (value for value in graph.input if value.name == name)
    batch, _, height, width = image.type.tensor_type.shape.dim
    batch.dim_value = 1
    if size:
        width.dim_value, height.dim_value = size


def _rename(graph: Any, old: str, new: str) -> None:
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]
    for value in (*graph.initializer, *graph.value_info):
        value.name = new if value.name == old else value.name


_SAMPLE_PHOTOS = 2
_MOST_IMAGES = 50
_ENOUGH_ALIKE = 0.9


@dataclass(frozen=True)
class ModelExport:
    """The result of `export_model`."""

    summary: str
    notices: tuple[Notice, ...]
    """The figures, how the classes are numbered, and last the verdicts of the run."""


def export_model(
    model: Path,
    output: Path,
    settings: Settings,
    dataset: Dataset | None = None,
    scoring: Scoring | None = None,
    *,
    goal: Goal | None = None,
    may_tune: bool = True,
    overrides: Overrides | None = None,
    images: Path | None = None,
    guard: Guard = NO_INPUTS,
) -> ModelExport:
    """Write `model` with the NMS inside, if a run shows that it gives our boxes.

    It runs on the dataset's images, or on `images`, or else on photos of the bundled sample.
    """
    if settings.has_filters:
        raise Refusal(
            "A model with the NMS inside (`--model`) cannot have min_size or a zone. Nothing was "
            "exported. Add `--min-size none --zone none`, or leave out `--model` and `-o` for the "
            "separate ONNX graph, which has both."
        )
    guard = guard.including([model, *(inputs_of(dataset) if dataset else ())])
    guard.check(output, "model")
    task.report("Loading the model", 0, 0)
    network = EmbeddableModel(model, _as_recorded(overrides or Overrides(), dataset))
    target = target_for("onnx", settings, dataset, goal := goal or Goal(), with_model=True)
    fitted = fit(target, settings, dataset, scoring or Scoring(), goal, may_tune=may_tune)
    classes = with_saved_indices(fitted.classes, settings)
    classes = indexed_by(classes, network.names) if network.names else classes
    typed = [] if dataset else settings.class_keys
    by_index, _, lacking = number_classes(fitted.settings, classes, "index", typed)
    if (count := network.class_count) and (
        beyond := [k for k in by_index.class_keys if k >= count]
    ):
        cause = f"{network.path}: its class indices end at {count - 1}, before {join_first(beyond)}"
        raise InputError(cause, code="class_not_in_model", advice=GIVE_MODEL_NAMES)

    infos = dataset.images if dataset else list_images(images) if images else ()
    try:
        network.choose_preparation(trial_images([i for i in infos if _has_pixels(i)]))
        takes = network.describe_input()
    except AmbiguousInput:  # the NMS is the same, however the images are prepared
        takes = "the same input as before"
    file = network.with_nms(by_index)
    exported, same, alike = network.running(file), _Agreement(0.999, 1e-4), _Agreement(0.9, 0.05)
    for position, pixels in _images_to_check(infos):
        theirs = _detections(exported, pixels)
        same.add(_rows(suppress(*network.predict(pixels, Stopwatch()).usable(), by_index)), theirs)
        # Candidates may come from other hardware or another resizing, and so are only alike.
        if dataset and position is not None and not target.unlike_ours:
            ours = _rows(suppress_dataset(dataset.image(position), fitted.settings))
            alike.add(*_with_ids(ours, theirs, classes))
    verdicts = [*_verdicts(same, alike)]
    write_atomically(output, file, guard)

    summary = (
        f"Wrote {output}: {network.description}, with the NMS inside. It takes {takes}. Its "
        f"output, `{OUTPUT}`, has x1 y1 x2 y2 score class for each kept box, in the pixels of "
        f"{'the image' if network.scales_its_boxes else 'its input'}."
    )
    own = [notice for notice in network.notices if notice.code == "model_suppresses"]
    own += [Notice(f"{target.unlike_ours}.", code="export_caveat")] if target.unlike_ours else []
    return ModelExport(summary, (*own, *fitted.notices, *lacking, *verdicts))


def _as_recorded(given: Overrides, dataset: Dataset | None) -> Overrides:
    """Return the overrides, filled in with what `detect` recorded beside the candidates."""
    if dataset is None or (origin := dataset.origin) is None:
        return given
    folder = dataset.source and dataset.source.candidates
    prepare = given.prepare or (recorded_preparation(folder) if folder else None)
    return Overrides(given.head, given.input_size or origin.input_size, prepare)


@dataclass
class _Agreement:
    """Counts the boxes that we and the exported model both give, image by image."""

    least_iou: float
    score_gap: float
    images: int = 0
    ours: int = 0
    theirs: int = 0
    shared: int = 0

    def add(self, ours: Array, theirs: Array) -> None:
        """Count one image's rows of x1 y1 x2 y2 score class. A row pairs with one other at most."""
        free = np.ones(len(theirs), bool)
        for row in ours:
            gaps = np.abs(theirs - row)
            rivals = np.flatnonzero(free & (gaps[:, 5] == 0) & (gaps[:, 4] <= self.score_gap))
            ious = box_iou(row[None, :4], theirs[rivals, :4])[0]
            ious[gaps[rivals, :4].max(axis=1) < 0.01] = 1  # even if they have no area
            if ious.max(initial=0) >= self.least_iou:
                free[rivals[ious.argmax()]] = False
        self.images, self.shared = self.images + 1, self.shared + int((~free).sum())
        self.ours, self.theirs = self.ours + len(ours), self.theirs + len(theirs)

    @property
    def share(self) -> float:
        """The shared part of the boxes of whichever side has more; 1 if neither has any."""
        return self.shared / most if (most := max(self.ours, self.theirs)) else 1

    def __str__(self) -> str:
        if self.share == 1:
            return f"all {self.ours:,}"
        return f"{self.shared:,} of its {self.theirs:,} are among our {self.ours:,}"


def _verdicts(same: _Agreement, alike: _Agreement) -> Iterator[Notice]:
    """Yield what the run showed, or raise `Refusal` if the exported model fails it.

    `same` is against our NMS of the original model's output. `alike` is against our NMS of the
    loaded candidates, which also tests the classes' indices.
    """
    start = f"Run in ONNX Runtime on {pluralize(same.images, 'image')}, the model"
    if same.share < 1:
        cause = f"{start} does not give our boxes: {same}. Nothing was written."
        raise Refusal(cause, code="differs")
    if same.ours:
        yield Notice(f"{start} gives our boxes: {same}.", code="same_boxes")
    else:
        cause = f"{start} keeps no box, and nor do we, so the run shows little."
        yield Notice(cause, True, code="nothing_kept")
    if alike.share < _ENOUGH_ALIKE:
        raise Refusal(
            f"The model's boxes are not those of the loaded candidates: {alike}. They may be "
            "another model's, or made at another size, or the classes may have other indices. "
            "Nothing was written.",
            code="other_candidates",
        )
    if alike.shared:
        cause = f"Its boxes are also those of the loaded candidates: {alike}."
        yield Notice(cause, code="same_candidates")


def _images_to_check(images: Sequence[ImageInfo]) -> Iterator[tuple[int | None, Array]]:
    """Yield the position and pixels of some evenly spread images.

    If none can be read, photos of the bundled sample stand in, with no position.
    """
    present, has_read = [k for k, info in enumerate(images) if _has_pixels(info)], False
    picks = np.linspace(0, len(present) - 1, min(len(present), _MOST_IMAGES)).round().astype(int)
    for done, pick in enumerate(picks):
        task.report("Running the exported model", done, len(picks))
        try:
            pixels, has_read = read_pixels(images[present[pick]]), True
        except InputError:
            continue
        yield present[pick], pixels
    if not has_read:
        yield from ((None, pixels) for pixels in islice(sample_photos(), _SAMPLE_PHOTOS))


def _has_pixels(info: ImageInfo) -> bool:
    return bool(info.path) or info.pixels is not None


def _detections(exported: Network, pixels: Array) -> Array:
    """Return the exported model's rows, with their boxes in the image's pixels."""
    with naming(f"{exported.path}, with the NMS inside"):
        outputs, frame, size = exported.run(pixels, exported.preprocessing, Stopwatch())
    boxes = exported.preprocessing.letterbox(frame, size).undo(outputs[OUTPUT][:, :4])
    return np.hstack([boxes, outputs[OUTPUT][:, 4:]])


def _rows(kept: Outcome) -> Array:
    return np.column_stack([kept.boxes, kept.scores, kept.labels])


def _with_ids(ours: Array, theirs: Array, classes: Classes) -> tuple[Array, Array]:
    """Turn our labels and the model's indices into class ids, or into 0 if no index is known."""
    ids = {own.model_index: id for id, owns in classes.in_model.items() for own in owns}
    ids |= {index: id for id, index in classes.model_index.items()}
    theirs = theirs.astype(float)
    if classes.model_index:
        ours[:, 5] = np.take(classes.ids, ours[:, 5].astype(int))
        theirs[:, 5] = [ids.get(int(index), np.inf) for index in theirs[:, 5]]
    else:
        ours[:, 5] = theirs[:, 5] = 0
    return ours, theirs
