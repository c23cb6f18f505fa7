"""Writing the user's ONNX model with the NMS inside, once it has passed its check."""

from dataclasses import dataclass
from pathlib import Path

from nmsviewer.deploy.checking import check
from nmsviewer.deploy.embedding import OUTPUT, EmbeddableModel
from nmsviewer.deploy.fitting import fit
from nmsviewer.deploy.numbering import indexed_by, number_classes, with_saved_indices
from nmsviewer.deploy.targets import target_for
from nmsviewer.inference.detector import Overrides
from nmsviewer.inference.pixels import describe_input
from nmsviewer.io.common.atomic import NO_INPUTS, Guard, inputs_of, write_atomically
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.common.images import list_images
from nmsviewer.io.writers import GIVE_MODEL_NAMES
from nmsviewer.model import Dataset, Goal, InputError, Notice, Scoring, Settings
from nmsviewer.model.text import join_first
from nmsviewer.runtime import task

_SAMPLE_PHOTOS = 2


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

    file = network.with_nms(by_index)
    both = network, network.running(file), by_index
    infos = dataset.images if dataset else list_images(images) if images else ()
    comparable = None if target.unlike_ours else dataset
    checked = check(*both, infos, comparable, fitted.settings, classes)
    if checked is None:
        photos = list_images(sample_source().images or Path())[:_SAMPLE_PHOTOS]
        checked = check(*both, photos, None, fitted.settings, classes)
    assert checked is not None
    verdicts = tuple(checked.notices())
    write_atomically(output, file, guard)

    summary = (
        f"Wrote {output}: {network.description}, with the NMS inside. It takes an image as "
        f"{describe_input(network.preprocessing, network.channels)}. Its output, `{OUTPUT}`, has "
        "x1 y1 x2 y2 score class for each kept box, in the pixels of its input."
    )
    own = [notice for notice in network.notices if notice.code == "model_suppresses"]
    own += [Notice(f"{target.unlike_ours}.", code="export_caveat")] if target.unlike_ours else []
    return ModelExport(summary, (*own, *fitted.notices, *numbering.notices, *verdicts))


def _as_recorded(given: Overrides, dataset: Dataset | None) -> Overrides:
    """Return the overrides, with the input size of the candidates where the user gave none."""
    origin = dataset.origin if dataset else None
    if origin is None:
        return given
    return Overrides(given.head, given.input_size or origin.input_size)
