"""The current snapshot: changing it, telling the panels that watch it, and undoing edits."""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from nmsviewer.evaluation import Run, prepare
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.opened import Models
from nmsviewer.gui.state.results import Selection
from nmsviewer.gui.state.snapshot import SETTINGS_OF, Layers, Message, Snapshot
from nmsviewer.io.common.files import sample_source
from nmsviewer.model import Dataset, InputError, Scoring, Settings
from nmsviewer.model.defaults import classes_that_count, scoring_for
from nmsviewer.model.edits import annotations_in, annotations_of, edited, unedited
from nmsviewer.model.scene import Scene
from nmsviewer.model.slices import selected, tag_named
from nmsviewer.model.source import Where

if TYPE_CHECKING:
    from nmsviewer.gui.state.worker import Worker

_FIRST_OF_SAMPLE = 3
"""The spiral, whose slices overlap by every amount, so that the NMS IoU always matters."""
_UNDOABLE = ("settings", "scoring", "scene", "draft", "marks", "edits", "review")
_CHOSEN = ("settings", "scoring", "goal", "baseline", "models", "layers", "all_images")
"""What goes along to other data, unless that brings its own."""
_OF_THE_DATA = (
    *("image", "image_order", "track", "sketch", "marks", "review", "drawn_class", "message"),
    *("scene", "lesson", "draft", "stepping", "step", "stage", "writing", "draws"),
)
"""What goes back to its default with other data. Learn sets aside both these and `_CHOSEN`."""

_COUNTING = attrgetter("only_classes", "min_size", "zone")

Watcher = Callable[[Snapshot], None]
Watched = str | Field[Any]
"""The name of a field of `Snapshot`, or a declared field."""


@dataclass
class _History:
    """The values that Undo and Redo would bring back, the next one last."""

    done: list[dict[str, Any]] = field(default_factory=list)
    undone: list[dict[str, Any]] = field(default_factory=list)


class State:
    """Holds the current `Snapshot` as `now`, tells watchers of changes, and undoes edits."""

    def __init__(self) -> None:
        self.now = Snapshot()
        self.gesture: object = None
        """What the last edit was part of, such as a drag, or None if it stood alone."""
        self.wanted: dict[object, Collection[Computation[Any]]] = {}
        """The computations that each visible panel follows."""
        self.workers: WeakSet[Worker] = WeakSet()
        """All the window's workers. Each `Worker` adds itself."""
        self.on_settled: Callable[[], None] = lambda: None
        """Called once the watchers have seen a change, and any changes of their own."""
        self._watchers: list[tuple[Watcher, frozenset[Watched]]] = []
        self._depth = 0
        self._history = _History()
        self._before_learn: tuple[Snapshot, _History] | None = None

    @property
    def work(self) -> Snapshot:
        """The user's own data and choices: `now` or, in Learn, what waits for its end."""
        return self._before_learn[0] if self._before_learn else self.now

    def watch(self, watcher: Watcher, *watched: Watched) -> None:
        """Call `watcher` now, and whenever one of the `watched` fields changes."""
        if unknown := {one for one in watched if isinstance(one, str)} - vars(self.now).keys():
            raise ValueError(f"Snapshot has no field {min(unknown)!r}")
        self._watchers.append((watcher, frozenset(watched)))
        watcher(self.now)

    def want(self, who: object, computations: Collection[Computation[Any]]) -> None:
        """Have `computations` kept up to date for `who`, in place of any that it wanted before."""
        self.wanted[who] = computations
        self._announce(())

    def set(self, declared: Mapping[Field[Any], Any] | None = None, /, **changes: Any) -> None:
        """Change fields of the snapshot, and those that follow from them, and call the watchers."""
        before = self.now
        changes |= _following_edits(_changed(before, changes), is_edit="edits" in changes)
        changes |= _default_classes(_changed(before, changes))
        changes |= _without_what_data_lacks(before, _changed(before, changes))
        changes |= _shared_with_a(_changed(before, changes))
        changes = _derived(before, _changed(before, changes)) | changes
        self.now = now = _with_declared(before, _changed(before, changes), declared or {})
        changed: list[Watched] = [k for k, v in changes.items() if _differ(getattr(before, k), v)]
        changed += [k for k in {*before.declared, *now.declared} if k.differ(before[k], now[k])]
        if changed:
            self._announce(changed)

    def _announce(self, changed: Collection[Watched]) -> None:
        self._depth += 1
        try:
            for watcher, watched in list(self._watchers):
                if not watched.isdisjoint(changed):
                    watcher(self.now)
        finally:
            self._depth -= 1
        if not self._depth:
            self.on_settled()

    def fold(self, side: str) -> None:
        """Put the left or the right panel away, or bring it back."""
        if side == "right" and self.now.workspace == "photo":
            self.set(lists=not self.now.lists)
        else:
            self.set(folded=self.now.folded ^ {side})

    def turn(self, steps: int) -> None:
        """Show the next image (1) or the previous (-1), if there is one."""
        if (image := self.now.image_after(steps)) is not None:
            self.set(image=image)

    def open(self, loaded: Dataset, **changes: Any) -> None:
        """Start afresh on other data. What was chosen in Learn stays behind."""
        work, self._before_learn = self.work, None
        chosen = _values(work, *_CHOSEN, "workspace")
        chosen |= dict.fromkeys(("project", "missing", "models"))
        if loaded.source == sample_source() and not changes.get("project"):
            chosen["image"] = min(_FIRST_OF_SAMPLE, len(loaded) - 1)
        self._start(loaded, chosen | changes, _History())

    def choose_images(self, where: Where) -> None:
        """Let only the images that meet `where` count. Raise an `InputError` if there are none."""
        if where != self.now.loaded.where:
            self.set(**_with_datasets(self.now, partial(selected, where=where)))

    def open_scene(self, scene: Scene, settings: Settings, **changes: Any) -> None:
        """Open a lesson or the sandbox in Learn."""
        layers, lesson = Layers(low_score=True, truth=True), changes.get("lesson")
        if lesson:  # only the boxes that its controls are about
            controls, is_before = lesson.shown_controls, lesson.show == "anchors"
            low_score = "score" in controls and scene.scored
            layers = Layers(kept=not is_before, low_score=low_score, truth="match_iou" in controls)
        if lesson and lesson.select is not None and lesson.show == "boxes":
            changes["selected"] = Selection("candidate", lesson.select)
        plain = {"scene": scene, "settings": settings, "layers": layers, "result": None}
        self._learn(scene.dataset(), plain | changes)

    def step_through(self) -> None:
        """Open the step-through in Learn, on the user's own image and settings."""
        own = _values(self.work, *_CHOSEN, "image", "image_order")
        self._learn(self.work.loaded, own | {"stepping": True})

    def leave_learn(self, workspace: str) -> None:
        """Show a workspace other than Learn, with all as it was before Learn."""
        if self._before_learn is None:
            self.set(workspace=workspace)
            return
        (work, history), self._before_learn = self._before_learn, None
        changes = _values(work, *_CHOSEN, *_OF_THE_DATA) | {"workspace": workspace}
        self._start(work.loaded, changes, history)

    def _learn(self, loaded: Dataset, changes: dict[str, Any]) -> None:
        self._before_learn = self._before_learn or (self.now, self._history)
        alone = {"workspace": "learn", "models": None, "baseline": None}
        self._start(loaded, changes | alone, _History())

    def _start(self, loaded: Dataset, changes: dict[str, Any], history: _History) -> None:
        self._history, self.gesture = history, None
        afresh = _values(Snapshot(), *_OF_THE_DATA, "status", "selected")
        self.set(**afresh | changes, loaded=loaded)

    def count_as_saved(self, written: Snapshot) -> None:
        """Note that a settings file holds the settings, the scoring and the goal of `written`.

        An open project still has to be saved.
        """
        if (saved := self.now.saved) and self.now.project is None and self._before_learn is None:
            in_file = _values(written, "scoring", "goal")
            self.set(saved=replace(saved, settings=written.saved_settings, **in_file))

    def edit(self, gesture: object = None, **changes: Any) -> None:
        """Like `set`, but it can be undone. Edits in one `gesture`, such as a drag, undo as one."""
        changes |= _default_classes(_changed(self.now, changes))
        if not any(_differ(getattr(self.now, name), changes[name]) for name in changes):
            return
        if gesture is None or gesture is not self.gesture:
            self._history.done.append(self._undoable(changes))
        self.gesture = gesture
        self._history.undone.clear()
        self.set(**changes)

    def adjust(self, gesture: object = None, **settings: Any) -> None:
        """Change some fields of the settings, undoably."""
        self.edit(gesture, settings=replace(self.now.settings, **settings))

    def adjust_scoring(self, **scoring: Any) -> None:
        """Change some fields of the scoring, undoably."""
        self.edit(scoring=replace(self.now.scoring, **scoring))

    def adopt(self, settings: Settings, scoring: Scoring | None, side: str = "B") -> None:
        """Give a side the settings that a remedy proposes, and any scoring, undoably."""
        chosen = self.now.as_chosen(scoring or self.now.scoring)
        self.edit(**{SETTINGS_OF[side]: settings}, scoring=chosen)

    @property
    def can_undo(self) -> bool:
        return bool(self._history.done)

    @property
    def can_redo(self) -> bool:
        return bool(self._history.undone)

    def undo(self) -> None:
        """Take back the last edit, if there is one."""
        self._restore(self._history.done, self._history.undone)

    def redo(self) -> None:
        """Make the last undone edit again, if there is one."""
        self._restore(self._history.undone, self._history.done)

    def _restore(self, origin: list[dict[str, Any]], destination: list[dict[str, Any]]) -> None:
        if origin:
            values = origin.pop()
            # Undo changes A's settings, but never switches the comparison on or off.
            if not (self.now.baseline and values.get("baseline")):
                values.pop("baseline", None)
            destination.append(self._undoable(values))
            self.gesture = None
            self.set(**values, status=None)

    def _undoable(self, changes: dict[str, Any]) -> dict[str, Any]:
        return _values(self.now, *_UNDOABLE, *changes.keys() & {"baseline"})


def _changed(now: Snapshot, changes: Mapping[str, Any]) -> Snapshot:
    """Like `replace`, which takes ten times as long, and would run thirty times in each frame."""
    new = copy(now)
    vars(new).update(changes)
    return new


def _values(owner: object, *names: str) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names}


def _differ(old: object, new: object) -> bool:
    return old is not new and old != new


def _with_declared(old: Snapshot, new: Snapshot, given: Mapping[Field[Any], Any]) -> Snapshot:
    """Return `new` with the `given` values, and without those whose subject has changed."""
    values = {**old.declared, **given}
    new = _changed(new, {"declared": values})
    # Losing one value can change another's subject, as when a search is about a selected error.
    while gone := [k for k in values if k not in given and k.subject(old) != k.subject(new)]:
        for key in gone:
            del values[key]
    return new


def _with_datasets(now: Snapshot, change: Callable[[Dataset], Dataset]) -> dict[str, Any]:
    """Return the fields that follow a change of each model's data. The image stays if it can."""
    models = now.models and Models.of(change(now.models.a_alone), change(now.models.b_alone))
    loaded = models.b if models else change(now.loaded)
    old, new = ([info.name for info in one.images] for one in (now.loaded, loaded))
    if old == new:
        return {"loaded": loaded, "models": models}
    image = new.index(old[now.image]) if old[now.image] in new else 0
    return {"loaded": loaded, "models": models, "image": image, "image_order": None, "track": None}


def _following_edits(new: Snapshot, *, is_edit: bool) -> dict[str, Any]:
    """Lay new edits over the data or, with other data, take the edits that it brings."""
    if not is_edit or new.edits == new.loaded.edits:
        return {"edits": new.loaded.edits}
    try:
        return _with_datasets(new, partial(edited, edits=new.edits))
    except InputError:  # no finished image is left among those that `where` chose
        return _with_datasets(new, lambda dataset: edited(dataset.unfiltered, new.edits))


def _under_review(old: Snapshot, new: Snapshot) -> dict[str, Any]:
    """Return the image under review in place of the one on show, with its objects so far."""
    if not (new.review and new.reviewing):
        return {"annotations": ()}
    base, follows = unedited(new.loaded), dict[str, Any]()
    image = old.current
    if not old.reviewing or image.images[0] is not base.images[new.review.image]:
        image = replace(base.image(new.review.image), truth=None)
        follows = dict.fromkeys(("hovered", "selected", "reveal"))
    objects = new.review.objects
    if objects is None and (labelled := annotations_in(new.loaded, new.review.image)) is not None:
        objects = tuple(labelled)
    elif objects is None and (
        image is not old.current or _differ_in(old, new, "settings", "review")
    ):
        kept = Run(image, new.settings.unfiltered()).kept
        objects = tuple(annotations_of(kept, base.classes, rotated=True))
    follows["annotations"] = old.annotations if objects is None else objects
    return follows | {"current": image, "baseline_current": image}


def _differ_in(old: Snapshot, new: Snapshot, *names: str) -> bool:
    return _values(old, *names) != _values(new, *names)


def _default_classes(new: Snapshot) -> dict[str, Any]:
    """Where no classes are chosen, count those that the truth knows, as `prepare` does."""
    if new.settings.only_classes or not (known := classes_that_count(new.loaded)):
        return {}
    return {"settings": replace(new.settings, only_classes=known)}


def _without_what_data_lacks(old: Snapshot, new: Snapshot) -> dict[str, Any]:
    """Drop a zone on images of unknown size, and a tag that they lack, as saved ones may be."""
    changes: dict[str, Any] = {}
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


def _shared_with_a(new: Snapshot) -> dict[str, Any]:
    """Give A the objects that count for B, or their metrics would not compare."""
    if new.baseline is None or _COUNTING(new.baseline) == _COUNTING(new.settings):
        return {}
    return {"baseline": new.baseline.counting_as(new.settings)}


def _chosen_class(loaded: Dataset, settings: Settings) -> int | None:
    """Return the label of the one class that counts, unless the data has no other to choose."""
    only, ids = [*settings.only_classes], loaded.classes.ids
    is_choice = len(only) == 1 and only[0] in ids and only != [*(classes_that_count(loaded) or ids)]
    return ids.index(only[0]) if is_choice else None


def _derived(old: Snapshot, new: Snapshot) -> dict[str, Any]:
    """Return the fields that must follow a change, so that no watcher sees a contradiction."""
    follows: dict[str, Any] = {}
    loaded, dataset = new.loaded, old.dataset
    if new.scene is not None and new.scene != old.scene and loaded is old.loaded:
        loaded = follows["loaded"] = new.scene.dataset()
    others_count = _COUNTING(old.settings) != _COUNTING(new.settings)
    if loaded is not old.loaded or new.models is not old.models or others_count:
        dataset = prepare(loaded, new.settings)[0]
        follows["class_filter"] = _chosen_class(loaded, new.settings)
        follows["dataset"] = follows["baseline_dataset"] = dataset
        if new.models:
            follows["baseline_dataset"] = prepare(new.models.a, new.settings)[0]
    if loaded is not old.loaded or new.scoring != old.scoring:
        follows["scoring_in_force"] = scoring_for(loaded, new.scoring)
    of_a = follows.get("baseline_dataset", old.baseline_dataset)
    is_other = dataset is not old.dataset or of_a is not old.baseline_dataset
    if is_other or _differ_in(old, new, "image", "reviewing"):
        follows["current"] = dataset.image(new.image)
        follows["baseline_current"] = of_a.image(new.image) if new.models else follows["current"]
        follows |= dict.fromkeys(("hovered", "selected", "reveal"))
    elif bool(new.baseline) != bool(old.baseline):
        # What is selected goes to A, where it and its remedies stay as B changes.
        follows["hovered"] = None
        follows["selected"] = new.selected and replace(new.selected, on_baseline=bool(new.baseline))
    picks_in_b = new.selected and new.selected != old.selected and not new.selected.on_baseline
    if new.side == "A" and (new.settings != old.settings or picks_in_b or not new.baseline):
        follows["side"] = "difference"  # A alone would show nothing of it
    if new.workspace != "photo":
        follows["sketch"] = None
    if new.image != old.image:
        follows["step"] = 0
    if new.in_sandbox:
        follows["sandbox"] = new.as_lesson
    if new.baseline:
        follows["review"] = None
    follows |= _under_review(old, _changed(new, follows))
    follows["scope"] = dataset if new.all_images else follows.get("current", old.current)
    return follows | _runs(_changed(new, follows))


def _runs(now: Snapshot) -> dict[str, Mapping[str, Run]]:
    """Return `runs` and `runs_in_scope`. A run whose inputs are unchanged keeps its results."""
    sides = (
        {"A": (now.baseline_dataset, now.baseline_current, now.baseline)} if now.baseline else {}
    )
    sides["B"] = now.dataset, now.current, now.settings

    def follow(earlier: Run | None, dataset: Dataset, settings: Settings) -> Run:
        if earlier and earlier.loaded is dataset:
            return earlier.changed(settings, now.scoring_in_force)
        return Run(dataset, settings, now.scoring_in_force)

    runs, in_scope = {}, {}
    for side, (dataset, current, settings) in sides.items():
        runs[side] = in_scope[side] = follow(now.runs.get(side), dataset, settings)
        if not now.all_images:
            in_scope[side] = follow(now.runs_in_scope.get(side), current, settings)
    return {"runs": runs, "runs_in_scope": in_scope}
