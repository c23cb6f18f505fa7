"""The current snapshot: changing it, telling the panels that watch it, and undoing edits."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from nmsviewer.evaluation import prepare
from nmsviewer.gui.state.selection import Selection
from nmsviewer.gui.state.snapshot import NO_WORDS, Choices, Layers, Snapshot
from nmsviewer.model import Dataset, Scoring, Settings
from nmsviewer.model.defaults import classes_that_count, scoring_for
from nmsviewer.model.scene import Scene

_UNDOABLE = ("settings", "scoring", "scene", "draft", "marks")
_CHOSEN = ("settings", "scoring", "goal", "pinned", "models", "layers", "all_images")
"""What Learn sets aside, and gives back at its end."""
_OF_THE_DATA: dict[str, Any] = {
    "image": 0,
    "image_order": None,
    "track": None,
    "class_filter": None,
    "hidden": frozenset(),
    "marks": frozenset(),
    "message": None,
}
"""What starts afresh with other data, and at which value."""
_OUTSIDE_LEARN: dict[str, Any] = {
    "scene": None,
    "lesson": None,
    "draft": NO_WORDS,
    "stepping": False,
    "step": 0,
    "answered": False,
    "writing": False,
    "draws": "candidate",
}


Watcher = Callable[[Snapshot], None]
_History = list[dict[str, Any]]


class State:
    """Holds the current `Snapshot` as `now`, tells watchers of changes, and undoes edits."""

    def __init__(self) -> None:
        self.now = Snapshot()
        self._watchers: list[tuple[Watcher, frozenset[str]]] = []
        self._undone: _History = []
        self._done: _History = []
        self.gesture: object = None
        """What the last edit was part of, such as a drag, or None if it stood alone."""
        self._before_learn: tuple[Snapshot, _History, _History] | None = None

    @property
    def work(self) -> Snapshot:
        """The user's own data and choices: `now` or, in Learn, what waits for its end."""
        return self._before_learn[0] if self._before_learn else self.now

    def watch(self, watcher: Watcher, *names: str) -> None:
        """Call `watcher` now, and whenever one of the named fields of `Snapshot` changes."""
        if unknown := set(names) - {one.name for one in fields(Snapshot)}:
            raise ValueError(f"Snapshot has no field {min(unknown)!r}")
        self._watchers.append((watcher, frozenset(names)))
        watcher(self.now)

    def set(self, **changes: Any) -> None:
        """Change fields of the snapshot, and those that follow from them, and call the watchers."""
        before = self.now
        changes |= _default_classes(replace(before, **changes))
        changes |= _shared_with_a(replace(before, **changes))
        changes = _derived(before, replace(before, **changes)) | changes
        self.now = replace(before, **changes)
        changed = {name for name, value in changes.items() if _differ(getattr(before, name), value)}
        for watcher, names in list(self._watchers):
            if names & changed:
                watcher(self.now)

    def turn(self, steps: int) -> None:
        """Show the next image (1) or the previous (-1), if there is one."""
        if (image := self.now.image_after(steps)) is not None:
            self.set(image=image)

    def open(self, loaded: Dataset, **changes: Any) -> None:
        """Start afresh on other data. What was chosen in Learn stays behind."""
        work, self._before_learn = self.work, None
        chosen = _values(work, *_CHOSEN, "workspace")
        self._start(loaded, chosen | dict.fromkeys(("project", "missing", "models")) | changes)

    def open_scene(self, scene: Scene, settings: Settings, **changes: Any) -> None:
        """Open a lesson or the sandbox in Learn."""
        plain = {"pinned": None, "layers": Layers(low_score=True)}
        if (lesson := changes.get("lesson")) and lesson.select is not None:
            changes["selected"] = Selection("candidate", lesson.select)
        self._learn(scene.dataset(), plain | {"scene": scene, "settings": settings} | changes)

    def step_through(self) -> None:
        """Open the step-through in Learn, on the user's own image and settings."""
        own = _values(self.work, *_CHOSEN, "image", "image_order")
        self._learn(self.work.loaded, own | {"pinned": None, "stepping": True})

    def leave_learn(self, workspace: str) -> None:
        """Show a workspace other than Learn, with all as it was before Learn."""
        if self._before_learn is None:
            self.set(workspace=workspace)
            return
        (work, done, undone), self._before_learn = self._before_learn, None
        changes = _values(work, *_CHOSEN, *_OF_THE_DATA) | {"workspace": workspace}
        self._start(work.loaded, changes, (done, undone))

    def _learn(self, loaded: Dataset, changes: dict[str, Any]) -> None:
        self._before_learn = self._before_learn or (self.now, self._done, self._undone)
        self._start(loaded, changes | {"workspace": "learn", "models": None})

    def _start(
        self,
        loaded: Dataset,
        changes: dict[str, Any],
        history: tuple[_History, _History] | None = None,
    ) -> None:
        self._done, self._undone = history or ([], [])
        self.gesture = None
        cleared: dict[str, Any] = {"loaded": loaded, "status": None, "selected": None}
        if loaded is not self.now.loaded:
            cleared["metrics"] = None
        self.set(**cleared | _OF_THE_DATA | _OUTSIDE_LEARN | changes)

    def count_as_saved(self, held: Choices) -> None:
        """Note that a settings file holds its share of `held`. A project still has to be saved."""
        if self.now.saved and self.now.project is None and self._before_learn is None:
            in_file = _values(held, "settings", "scoring", "goal", "class_map")
            self.set(saved=self.now.saved._replace(**in_file))

    def edit(self, gesture: object = None, **changes: Any) -> None:
        """Like `set`, but it can be undone. Edits in one `gesture`, such as a drag, undo as one."""
        changes |= _default_classes(replace(self.now, **changes))
        if "scoring" in changes and "draft" not in changes:  # a lesson brings its whole scoring
            changes["scoring"] = _still_by_the_data(changes["scoring"], self.now)
        if not any(_differ(getattr(self.now, name), changes[name]) for name in changes):
            return
        if gesture is None or gesture is not self.gesture:
            self._done.append(self._undoable(changes))
        self.gesture = gesture
        self._undone.clear()
        self.set(**changes)

    def adjust(self, gesture: object = None, **settings: Any) -> None:
        """Change some fields of the settings, undoably."""
        self.edit(gesture, settings=replace(self.now.settings, **settings))

    def adjust_scoring(self, **scoring: Any) -> None:
        """Change some fields of the scoring, undoably."""
        self.edit(scoring=replace(self.now.scoring, **scoring))

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def undo(self) -> None:
        """Take back the last edit, if there is one."""
        self._restore(self._done, self._undone)

    def redo(self) -> None:
        """Make the last undone edit again, if there is one."""
        self._restore(self._undone, self._done)

    def _restore(self, origin: _History, destination: _History) -> None:
        if origin:
            values = origin.pop()
            if not (self.now.pinned and values.get("pinned")):  # it starts and ends no comparison
                values.pop("pinned", None)
            destination.append(self._undoable(values))
            self.gesture = None
            self.set(**values)

    def _undoable(self, changes: dict[str, Any]) -> dict[str, Any]:
        return _values(self.now, *_UNDOABLE, *changes.keys() & {"pinned"})


def _values(owner: object, *names: str) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names}


def _differ(old: object, new: object) -> bool:
    return old is not new and old != new


def _default_classes(new: Snapshot) -> dict[str, Any]:
    """Where no classes are chosen, count those that the truth knows, as `prepare` does."""
    if new.settings.only_classes or not (known := classes_that_count(new.loaded)):
        return {}
    return {"settings": replace(new.settings, only_classes=known)}


def _still_by_the_data(edited: Scoring, now: Snapshot) -> Scoring:
    """Return `edited`, leaving to the data each field that only repeats what the data decided."""
    decided = now.scoring_in_force
    same = [name for name in ("eval_cap", "clip") if vars(edited)[name] == vars(decided)[name]]
    return replace(edited, **_values(now.scoring, *same))


def _shared_with_a(new: Snapshot) -> dict[str, Any]:
    """Give A the classes that count for B, or their metrics would not compare."""
    counting = new.settings.only_classes
    if new.pinned is None or new.pinned.only_classes == counting:
        return {}
    return {"pinned": replace(new.pinned, only_classes=counting)}


def _derived(old: Snapshot, new: Snapshot) -> dict[str, Any]:
    """Return the fields that must follow a change, so that no watcher sees a contradiction."""
    follows: dict[str, Any] = {}
    loaded, dataset = new.loaded, old.dataset
    if new.scene is not None and new.scene != old.scene and loaded is old.loaded:
        loaded = follows["loaded"] = new.scene.dataset()
    other_classes = new.settings.only_classes != old.settings.only_classes
    if loaded is not old.loaded or new.models is not old.models or other_classes:
        dataset = prepare(loaded, new.settings)[0]
        follows["dataset"] = follows["pinned_dataset"] = dataset
        if new.models:
            follows["pinned_dataset"] = prepare(new.models.a, new.settings)[0]
    if dataset is not old.dataset or new.scoring != old.scoring:
        follows["scoring_in_force"] = scoring_for(dataset, new.scoring)
    of_a = follows.get("pinned_dataset", old.pinned_dataset)
    if dataset.classes != old.dataset.classes or other_classes:
        follows |= {"hidden": frozenset(), "class_filter": None, "metrics": None}
    elif (chosen := new.class_filter) != old.class_filter:
        others = frozenset(range(len(dataset.classes))) - {chosen}
        follows["hidden"] = frozenset() if chosen is None else others
    if dataset is not old.dataset or of_a is not old.pinned_dataset or new.image != old.image:
        follows["current"] = dataset.image(new.image)
        follows["pinned_current"] = of_a.image(new.image) if new.models else follows["current"]
        follows |= dict.fromkeys(("hovered", "selected", "reveal"))
    elif bool(new.pinned) != bool(old.pinned):
        # What is selected goes to A, where it and its remedies stay as B changes.
        follows["hovered"] = None
        follows["selected"] = new.selected and replace(new.selected, pinned=bool(new.pinned))
    if new.image != old.image:
        follows["step"] = 0
    if new.in_sandbox:
        follows["sandbox"] = new.as_lesson
    follows["scope"] = dataset if new.all_images else follows.get("current", old.current)
    one_of_a = follows.get("pinned_current", old.pinned_current)
    follows["pinned_scope"] = of_a if new.all_images else one_of_a
    return follows
