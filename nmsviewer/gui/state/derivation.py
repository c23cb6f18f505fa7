"""What follows from a change of the snapshot, so that no watcher ever sees a contradiction.

Each rule takes the snapshot before and after a change, and returns further fields to change. For
example, another `image` gives another `current`, and clears `selected`.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from operator import attrgetter
from typing import Any

from nmsviewer.evaluation import Run, prepare
from nmsviewer.gui.state.fields import Field
from nmsviewer.gui.state.opened import Models
from nmsviewer.gui.state.snapshot import Message, Results, Snapshot
from nmsviewer.model import Dataset, InputError, Settings
from nmsviewer.model.defaults import classes_that_count, scoring_for
from nmsviewer.model.edits import annotations_in, annotations_of, edited, unedited
from nmsviewer.model.slices import tag_named

Changes = dict[str, Any]
"""New values for some fields of `Snapshot`, by name."""
_RESULTS = {field.name for field in fields(Results)}
_COUNTING = attrgetter("only_classes", "min_size", "zone")
_NO_SELECTION = dict.fromkeys(("hovered", "selected", "reveal"))


def derive(old: Snapshot, changes: Changes, declared: Mapping[Field[Any], Any]) -> Snapshot:
    """Return `old` with `changes`, the `declared` fields' values, and all that follows."""
    if not changes.keys() <= _RESULTS:  # nothing follows from a worker's result
        changes = corrected(old, changes)
        new = _changed(old, changes)
        for rule in (_datasets, _images, _view, _under_review, _runs):
            new = _changed(new, rule(old, new))
        changes = vars(new) | changes  # the caller may, say, select a box of the new image
    values = {**old.declared, **declared}
    new = _changed(old, changes | {"declared": values})
    # Losing one value can change another's subject, as when a search is about a selected error.
    while gone := [k for k in values if k not in declared and k.subject(old) != k.subject(new)]:
        for key in gone:
            del values[key]
    return new


def corrected(old: Snapshot, changes: Changes) -> Changes:
    """Return `changes`, with the document's fields made to agree with each other."""
    changes = {"edits": changes.get("loaded", old.loaded).edits} | changes
    for rule in (_review_ended, _edits_applied, _default_classes, _fitted_to_data, _shared_with_a):
        changes |= rule(old, _changed(old, changes))
    return changes


def with_datasets(now: Snapshot, change: Callable[[Dataset], Dataset]) -> Changes:
    """Return the fields for a `change` of each model's data. The image stays on show if it can."""
    models = now.models and Models.of(change(now.models.a_alone), change(now.models.b_alone))
    loaded = models.b if models else change(now.loaded)
    old, new = ([info.name for info in one.images] for one in (now.loaded, loaded))
    if old == new:
        return {"loaded": loaded, "models": models}
    image = new.index(old[now.image]) if old[now.image] in new else 0
    return {"loaded": loaded, "models": models, "image": image, "image_order": None, "track": None}


def _changed(now: Snapshot, changes: Changes) -> Snapshot:
    """Like `replace`, which is far slower, and would run dozens of times in each frame."""
    new = object.__new__(Snapshot)
    vars(new).update(vars(now), **changes)
    return new


def _review_ended(old: Snapshot, new: Snapshot) -> Changes:
    """A comparison ends a review. The unfinished image goes among the edits."""
    return {"review": None, "edits": new.all_edits} if new.baseline and new.review else {}


def _edits_applied(old: Snapshot, new: Snapshot) -> Changes:
    """Lay any new edits over the data."""
    if new.edits == new.loaded.edits:
        return {}
    try:
        return with_datasets(new, partial(edited, edits=new.edits))
    except InputError:  # no finished image is left among those that `where` chose
        return with_datasets(new, lambda dataset: edited(dataset.unfiltered, new.edits))


def _default_classes(old: Snapshot, new: Snapshot) -> Changes:
    """Where no classes are chosen, count those that the truth knows, as `prepare` does."""
    if new.settings.only_classes or not (known := classes_that_count(new.loaded)):
        return {}
    return {"settings": replace(new.settings, only_classes=known)}


def _fitted_to_data(old: Snapshot, new: Snapshot) -> Changes:
    """Drop a zone on images of unknown size, and a tag that they lack, as saved ones may be."""
    changes: Changes = {}
    is_other = new.loaded is not old.loaded
    is_new_zone = new.settings.zone and (is_other or new.settings.zone != old.settings.zone)
    if is_new_zone and not all(image.size for image in new.loaded.images):
        changes["settings"] = replace(new.settings, zone=None)
        changes["message"] = Message("The zone is left out: the size of some image is unknown.")
    if new.scoring.by and (is_other or new.scoring.by != old.scoring.by):
        try:
            by: str | None = tag_named(new.loaded, new.scoring.by)
        except InputError as error:
            by, changes["message"] = None, Message(f"The slices are left out. {error.cause}.")
        changes["scoring"] = replace(new.scoring, by=by)
    return changes


def _shared_with_a(old: Snapshot, new: Snapshot) -> Changes:
    """Give A the objects that count for B, or their metrics would not compare."""
    if new.baseline is None or _COUNTING(new.baseline) == _COUNTING(new.settings):
        return {}
    return {"baseline": new.baseline.counting_as(new.settings)}


def _datasets(old: Snapshot, new: Snapshot) -> Changes:
    """Each side's dataset and the scoring in force follow the scene, the data and the settings."""
    changes: Changes = {}
    loaded = new.loaded
    if new.scene is not None and new.scene != old.scene and loaded is old.loaded:
        loaded = changes["loaded"] = new.scene.dataset()
    others_count = _COUNTING(old.settings) != _COUNTING(new.settings)
    if loaded is not old.loaded or new.models is not old.models or others_count:
        changes["class_filter"] = _chosen_class(loaded, new.settings)
        changes["dataset"] = changes["baseline_dataset"] = prepare(loaded, new.settings)[0]
        if new.models:
            changes["baseline_dataset"] = prepare(new.models.a, new.settings)[0]
    if loaded is not old.loaded or new.scoring != old.scoring:
        changes["scoring_in_force"] = scoring_for(loaded, new.scoring)
    return changes


def _chosen_class(loaded: Dataset, settings: Settings) -> int | None:
    """Return the label of the one class that counts, unless the data has no other to choose."""
    only, ids = [*settings.only_classes], loaded.classes.ids
    is_choice = len(only) == 1 and only[0] in ids and only != [*(classes_that_count(loaded) or ids)]
    return ids.index(only[0]) if is_choice else None


def _images(old: Snapshot, new: Snapshot) -> Changes:
    """The image on show follows the datasets, and the selection goes with it."""
    place = attrgetter("dataset", "baseline_dataset", "image", "reviewing")
    if place(old) != place(new):
        current = new.dataset.image(new.image)
        of_a = new.baseline_dataset.image(new.image) if new.models else current
        return {"current": current, "baseline_current": of_a} | _NO_SELECTION
    if bool(new.baseline) != bool(old.baseline):
        # What is selected goes to A, where it and its remedies stay as B changes.
        selected = new.selected and replace(new.selected, on_baseline=bool(new.baseline))
        return {"hovered": None, "selected": selected}
    return {}


def _view(old: Snapshot, new: Snapshot) -> Changes:
    """Leave any way of looking that no longer applies, and remember the sandbox."""
    changes: Changes = {}
    picks_in_b = new.selected and new.selected != old.selected and not new.selected.on_baseline
    if new.side == "A" and (new.settings != old.settings or picks_in_b or not new.baseline):
        changes["side"] = "difference"  # A alone would show nothing of it
    if new.workspace != "photo":
        changes["sketch"] = None
    if new.image != old.image:
        changes["step"] = 0
    if new.in_sandbox:
        changes["sandbox"] = new.as_lesson
    return changes


def _under_review(old: Snapshot, new: Snapshot) -> Changes:
    """The image under review takes the place of the one on show, with its objects so far."""
    if not (new.review and new.reviewing):
        return {"annotations": ()}
    base, image, changes = unedited(new.loaded), old.current, Changes()
    if not old.reviewing or image.images[0] is not base.images[new.review.image]:
        image = replace(base.image(new.review.image), truth=None)
        changes |= _NO_SELECTION
    objects = new.review.objects
    is_same = (image, new.settings, new.review) == (old.current, old.settings, old.review)
    if objects is None and (labelled := annotations_in(new.loaded, new.review.image)) is not None:
        objects = tuple(labelled)
    elif objects is None and not is_same:
        kept = Run(image, new.settings.unfiltered()).kept
        objects = tuple(annotations_of(kept, base.classes, rotated=True))
    changes["annotations"] = old.annotations if objects is None else objects
    return changes | {"current": image, "baseline_current": image}


def _runs(old: Snapshot, new: Snapshot) -> Changes:
    """Each side has a run on its dataset, and one in scope. An unchanged run keeps its results."""

    def follow(earlier: Run | None, dataset: Dataset, settings: Settings) -> Run:
        if earlier and earlier.loaded is dataset:
            return earlier.changed(settings, new.scoring_in_force)
        return Run(dataset, settings, new.scoring_in_force)

    runs, in_scope = {}, {}
    for side, settings, dataset, current in (
        ("A", new.baseline, new.baseline_dataset, new.baseline_current),
        ("B", new.settings, new.dataset, new.current),
    ):
        if settings:
            runs[side] = in_scope[side] = follow(old.runs.get(side), dataset, settings)
            if not new.all_images:
                in_scope[side] = follow(old.runs_in_scope.get(side), current, settings)
    scope = new.dataset if new.all_images else new.current
    return {"scope": scope, "runs": runs, "runs_in_scope": in_scope}
