"""Writing the user's ONNX model with the NMS inside, once it has passed its check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nmsviewer.deploy.embedding import OUTPUT, EmbeddableModel
from nmsviewer.deploy.exporting import fit
from nmsviewer.deploy.limitations import Refusal
from nmsviewer.deploy.numbering import indexed_by, number_classes, with_saved_indices
from nmsviewer.deploy.targets import target_for
from nmsviewer.inference.detector import Overrides
from nmsviewer.inference.network import Network
from nmsviewer.inference.output_folder import recorded_preparation
from nmsviewer.inference.pixels import read_pixels
from nmsviewer.inference.preparation import trial_images
from nmsviewer.inference.speed import Stopwatch
from nmsviewer.io.common.atomic import NO_INPUTS, Guard, inputs_of, write_atomically
from nmsviewer.io.common.files import sample_source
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
    Scoring,
    Settings,
)
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.text import join_first, pluralize
from nmsviewer.runtime import task
from nmsviewer.suppression import suppress, suppress_dataset

_SAMPLE_PHOTOS = 2
MOST_IMAGES = 50

# Candidates may come from other hardware or another resizing, which moves them a little.
_ALIKE = {"least_iou": 0.9, "score_gap": 0.05}
_SAME = {"least_iou": 0.999, "score_gap": 1e-4}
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
            "separate ONNX graph, which has both.",
            code="not_exported",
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
    numbering = number_classes(fitted.settings, classes, "index", typed)
    by_index, count = numbering.settings, network.class_count
    if count and (beyond := [k for k in by_index.class_keys if k >= count]):
        cause = f"{network.path}: its class indices end at {count - 1}, before {join_first(beyond)}"
        raise InputError(cause, code="class_not_in_model", advice=GIVE_MODEL_NAMES)

    infos = dataset.images if dataset else list_images(images) if images else ()
    try:
        network.choose_preparation(trial_images([i for i in infos if _has_pixels(i)]))
        takes = network.describe_input()
    except AmbiguousInput:  # the NMS is the same, however the images are prepared
        takes = "the same input as before"
    file = network.with_nms(by_index)
    both = network, network.running(file), by_index
    comparable = None if target.unlike_ours else dataset
    checked = _check(*both, infos, comparable, fitted.settings, classes)
    if checked is None:
        photos = list_images(sample_source().images or Path())[:_SAMPLE_PHOTOS]
        checked = _check(*both, photos, None, fitted.settings, classes)
    assert checked is not None
    verdicts = tuple(checked.notices())
    write_atomically(output, file, guard)

    summary = (
        f"Wrote {output}: {network.description}, with the NMS inside. It takes {takes}. Its "
        f"output, `{OUTPUT}`, has x1 y1 x2 y2 score class for each kept box, in the pixels of "
        f"{'the image' if network.scales_its_boxes else 'its input'}."
    )
    own = [notice for notice in network.notices if notice.code == "model_suppresses"]
    own += [Notice(f"{target.unlike_ours}.", code="export_caveat")] if target.unlike_ours else []
    return ModelExport(summary, (*own, *fitted.notices, *numbering.notices, *verdicts))


def _as_recorded(given: Overrides, dataset: Dataset | None) -> Overrides:
    """Return the overrides, filled in with what `detect` recorded beside the candidates."""
    if dataset is None or (origin := dataset.origin) is None:
        return given
    folder = dataset.source and dataset.source.candidates
    prepare = given.prepare or (recorded_preparation(folder) if folder else None)
    return Overrides(given.head, given.input_size or origin.input_size, prepare)


@dataclass
class BoxAgreement:
    """Counts of boxes, as rows of x1 y1 x2 y2 score class, from two sources."""

    ours: int = 0
    theirs: int = 0
    shared: int = 0

    def add(self, ours: Array, theirs: Array, least_iou: float, score_gap: float) -> None:
        """Count one image's boxes. Each is shared with at most one of the other source."""
        self.ours, self.theirs = self.ours + len(ours), self.theirs + len(theirs)
        free = np.ones(len(theirs), bool)
        for row in ours:
            gaps = np.abs(theirs - row)
            rivals = np.flatnonzero(free & (gaps[:, 5] == 0) & (gaps[:, 4] <= score_gap))
            ious = box_iou(row[None, :4], theirs[rivals, :4])[0]
            ious[gaps[rivals, :4].max(axis=1) < 0.01] = 1  # even if they have no area
            if ious.max(initial=0) >= least_iou:
                free[rivals[ious.argmax()]] = False
        self.shared += int((~free).sum())

    @property
    def share(self) -> float:
        """The shared part of the boxes of whichever source has more; 1 if neither has any."""
        return self.shared / most if (most := max(self.ours, self.theirs)) else 1


@dataclass(frozen=True)
class ModelCheck:
    """How the exported model's boxes agree with ours."""

    images: int
    with_model: BoxAgreement
    """Against our decoding and NMS of the original model's output."""
    with_candidates: BoxAgreement | None
    """Against our NMS of the loaded candidates, which also tests the classes' indices."""

    def notices(self) -> Iterator[Notice]:
        """Yield the verdicts, or raise `Refusal` if the model fails either comparison."""
        same, alike = self.with_model, self.with_candidates
        start = f"Run in ONNX Runtime on {pluralize(self.images, 'image')}, the model"
        if same.share < 1:
            cause = f"{start} does not give our boxes: {_counts(same)}. Nothing was written."
            raise Refusal(cause, code="differs")
        if same.ours:
            yield Notice(f"{start} gives our boxes: all {same.ours:,}.", code="same_boxes")
        else:
            cause = f"{start} keeps no box, and nor do we, so the run shows little."
            yield Notice(cause, True, code="nothing_kept")
        if alike and alike.share < _ENOUGH_ALIKE:
            raise Refusal(
                f"The model's boxes are not those of the loaded candidates: {_counts(alike)}. They "
                "may be another model's, or made at another size, or the classes may have other "
                "indices. Nothing was written.",
                code="other_candidates",
            )
        if alike and alike.shared:
            cause = f"Its boxes are also those of the loaded candidates: {_counts(alike)}."
            yield Notice(cause, code="same_candidates")


def _check(
    original: Network,
    exported: Network,
    by_index: Settings,
    images: Sequence[ImageInfo],
    dataset: Dataset | None,
    by_id: Settings,
    classes: Classes,
) -> ModelCheck | None:
    """Run both models on up to `MOST_IMAGES`, evenly spread. None if no image can be read.

    With a dataset, `images` are its own. The two settings differ only in how they number classes,
    and `classes` has the model's indices.
    """
    present = [k for k, info in enumerate(images) if _has_pixels(info)]
    picks = np.linspace(0, len(present) - 1, min(len(present), MOST_IMAGES)).round().astype(int)
    with_model, with_candidates, count = BoxAgreement(), BoxAgreement(), 0
    for done, pick in enumerate(picks):
        task.report("Running the exported model", done, len(picks))
        try:
            pixels = read_pixels(images[present[pick]])
        except InputError:
            continue
        count += 1
        theirs = _detections(exported, pixels)
        with_model.add(_suppressed(original, pixels, by_index), theirs, **_SAME)
        if dataset:
            ours = _kept_candidates(dataset.image(present[pick]), by_id)
            ours, theirs = _with_ids(ours, theirs, classes)
            with_candidates.add(ours, theirs, **_ALIKE)
    return ModelCheck(count, with_model, with_candidates if dataset else None) if count else None


def _has_pixels(info: ImageInfo) -> bool:
    return bool(info.path) or info.pixels is not None


def _detections(exported: Network, pixels: Array) -> Array:
    """Return the exported model's rows, with their boxes in the image's pixels."""
    with naming(f"{exported.path}, with the NMS inside"):
        outputs, frame, size = exported.run(pixels, exported.preprocessing, Stopwatch())
    boxes = exported.preprocessing.letterbox(frame, size).undo(outputs[OUTPUT][:, :4])
    return np.hstack([boxes, outputs[OUTPUT][:, 4:]])


def _suppressed(original: Network, pixels: Array, settings: Settings) -> Array:
    kept = suppress(*original.predict(pixels, Stopwatch()).usable(), settings)
    return np.column_stack([kept.boxes, kept.scores, kept.labels])


def _kept_candidates(image: Dataset, settings: Settings) -> Array:
    kept = suppress_dataset(image, settings)
    return np.column_stack([kept.boxes, kept.scores, np.take(image.classes.ids, kept.labels)])


def _with_ids(ours: Array, theirs: Array, classes: Classes) -> tuple[Array, Array]:
    """Return both sides' rows with class ids, or with no classes if no index is known."""
    ids = {own.model_index: id for id, owns in classes.in_model.items() for own in owns}
    ids |= {index: id for id, index in classes.model_index.items()}
    ours, theirs = ours.copy(), theirs.astype(float)
    if classes.model_index:
        theirs[:, 5] = [ids.get(int(index), np.inf) for index in theirs[:, 5]]
    else:
        ours[:, 5] = theirs[:, 5] = 0
    return ours, theirs


def _counts(boxes: BoxAgreement) -> str:
    if boxes.share == 1:
        return f"all {boxes.ours:,}"
    return f"{boxes.shared:,} of its {boxes.theirs:,} are among our {boxes.ours:,}"
