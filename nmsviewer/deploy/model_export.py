"""Writing the user's ONNX model with the NMS inside, and checking it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nmsviewer.deploy.checking import check
from nmsviewer.deploy.embedding import OUTPUT, EmbeddableModel
from nmsviewer.deploy.exporting import Fit, fit
from nmsviewer.deploy.numbering import Numbering, indexed_by, number_classes
from nmsviewer.deploy.targets import MODEL_CHECKS
from nmsviewer.inference.detector import Overrides
from nmsviewer.inference.network import Network
from nmsviewer.inference.pixels import describe_input
from nmsviewer.io.common.atomic import Guard, inputs_of, write_atomically
from nmsviewer.io.common.images import list_images
from nmsviewer.io.loading.numbering import COCO_IDS
from nmsviewer.io.writers import GIVE_MODEL_NAMES
from nmsviewer.model import (
    Advice,
    Classes,
    Dataset,
    InputError,
    Notice,
    Option,
    Scoring,
    Settings,
)
from nmsviewer.model.text import join_first
from nmsviewer.runtime import task

_WHOLE_IMAGES = Notice(
    "The candidates come from tiles, which this model does not cut: on whole images it finds "
    "other boxes, so they are not compared with the candidates.",
    warning=True,
    code="export_caveat",
)
_UNCHECKED = Notice(
    "The model was not run, for want of images.",
    code="unchecked",
    advice=Advice("Set {} to have its boxes checked.", Option("images")),
)


@dataclass(frozen=True)
class ModelExport:
    """The result of `export_model`."""

    summary: str
    notices: tuple[Notice, ...]
    """What ONNX cannot express, what was assumed, and last the verdicts of the run."""


def export_model(
    model: Path,
    output: Path,
    settings: Settings,
    dataset: Dataset | None = None,
    scoring: Scoring | None = None,
    *,
    overrides: Overrides | None = None,
    images: Path | None = None,
) -> ModelExport:
    """Write `model` with the NMS inside, after a run on the dataset's images or on `images`."""
    task.report("Loading the model", 0, 0)
    network = EmbeddableModel(model, overrides or Overrides())
    fitted = fit("ONNX", MODEL_CHECKS, settings, dataset, scoring)
    numbering = _number_classes(fitted, network, whole=dataset is not None)
    by_index = numbering.apply(fitted.settings)
    file = network.with_nms(by_index)
    exported = network.running(file)
    infos = dataset.images if dataset else list_images(images) if images else ()
    tiled = dataset is not None and dataset.candidates.tile is not None
    comparable = None if tiled else dataset
    checked = check(
        network, exported, by_index, infos, comparable, fitted.settings, numbering.numbers
    )
    write_atomically(output, file, Guard([model, *(inputs_of(dataset) if dataset else ())]))

    assumed = numbering.notices
    if checked and checked.confirms_classes:
        assumed = tuple(
            replace(n, warning=False, advice=None) if n.code == "unknown_model_index" else n
            for n in assumed
        )
    summary = (
        f"Wrote {output}: {network.description}, with the NMS inside. It takes an image as "
        f"{describe_input(network.preprocessing, network.channels)}. Its output, `{OUTPUT}`, has "
        "x1 y1 x2 y2 score class for each kept box, in the pixels of its input."
    )
    own = [notice for notice in network.notices if notice.code == "model_suppresses"]
    own += [_WHOLE_IMAGES] if tiled else []
    verdicts = checked.notices() if checked else [_UNCHECKED]
    return ModelExport(summary, (*own, *fitted.notices, *assumed, *verdicts))


def _number_classes(fitted: Fit, network: Network, whole: bool) -> Numbering:
    """Number the classes by the model's own names, or else as the data tells or suggests."""
    settings, classes, count = fitted.settings, fitted.classes, network.class_count
    if network.names:
        classes = indexed_by(classes, network.names)
    if not classes.model_index and (guess := _likely_order(classes, count, whole)):
        ids, reason = guess
        places = {id: place for place, id in enumerate(ids)}
        numbering = number_classes(settings, replace(classes, model_index=places), "index", whole)
        used = [classes.by_id[id] for id in settings.class_keys if id in classes.by_id]
        examples = join_first(f"{c.name or 'class'} (id {c.id}) is {places[c.id]}" for c in used)
        cause = f"Nothing tells the model's class indices. It has {count} classes, {reason}: "
        cause += f"{examples}."
        assumed = Notice(cause, True, code="unknown_model_index", advice=GIVE_MODEL_NAMES)
        return replace(numbering, notices=(assumed,) if used else ())
    numbering = number_classes(settings, classes, "index", whole)
    if count and (beyond := [k for k in numbering.apply(settings).class_keys if k >= count]):
        cause = f"{network.path}: its class indices end at {count - 1}, before {join_first(beyond)}"
        raise InputError(cause, code="class_not_in_model", advice=GIVE_MODEL_NAMES)
    return numbering


def _likely_order(
    classes: Classes, count: int | None, whole: bool
) -> tuple[Sequence[int], str] | None:
    """Return the ids in the model's order and why, if its `count` of classes suggests one."""
    if whole and len(classes) == count:
        return classes.ids, "as the data has, so they are assumed to be in the order of its ids"
    has_names = len(classes.unnamed) < len(classes)  # bare numbers are more likely indices
    if has_names and count == len(COCO_IDS) and set(classes.ids) <= set(COCO_IDS):
        return COCO_IDS, "so the ids are assumed to be COCO's category ids"
    return None
