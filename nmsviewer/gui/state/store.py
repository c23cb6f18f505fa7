"""The current snapshot: changing it, telling the panels that watch it, and undoing edits."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from nmsviewer.diagnosis.review import next_image
from nmsviewer.gui.state.derivation import Changes, corrected, derive, with_datasets
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.results import Selection
from nmsviewer.gui.state.snapshot import SETTINGS_OF, Layers, Message, Reveal, Review, Snapshot
from nmsviewer.io.common.files import sample_source
from nmsviewer.model import Dataset, Scoring, Settings
from nmsviewer.model.edits import unedited, with_review
from nmsviewer.model.scene import Scene
from nmsviewer.model.slices import selected
from nmsviewer.model.source import Where

if TYPE_CHECKING:
    from nmsviewer.gui.state.worker import Worker

_FIRST_OF_SAMPLE = 3
"""The spiral, whose slices overlap by every amount, so that the NMS IoU always matters."""
_UNDOABLE = ("settings", "scoring", "scene", "draft", "marks", "edits", "review")
_CHOSEN = ("settings", "scoring", "goal", "baseline", "models", "layers", "all_images")
"""The fields that keep their values when other data is opened, unless that data sets them."""
_OF_THE_DATA = (
    *("image", "image_order", "track", "sketch", "marks", "review", "drawn_class", "message"),
    *("scene", "lesson", "draft", "stepping", "step", "stage", "writing", "draws"),
)
"""The fields that other data resets. Learn sets aside both these and `_CHOSEN`."""
_ALL_DONE = Message("Every image has been reviewed.", error=False)

Watcher = Callable[[Snapshot], None]
Watched = str | Field[Any]
"""The name of a field of `Snapshot`, or a declared field."""


@dataclass
class _History:
    """The values that Undo and Redo would bring back, the next one last."""

    done: list[Changes] = field(default_factory=list)
    undone: list[Changes] = field(default_factory=list)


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
        """The user's own data and choices: `now` or, in Learn, the snapshot from before Learn."""
        return self._before_learn[0] if self._before_learn else self.now

    def watch(self, watcher: Watcher, *watched: Watched, first: bool = False) -> None:
        """Call `watcher` now, and whenever one of the `watched` fields changes.

        Watchers are called in the order in which they came, unless one asks to be `first`.
        """
        if unknown := {one for one in watched if isinstance(one, str)} - vars(self.now).keys():
            raise ValueError(f"Snapshot has no field {min(unknown)!r}")
        self._watchers.insert(0 if first else len(self._watchers), (watcher, frozenset(watched)))
        watcher(self.now)

    def want(self, who: object, computations: Collection[Computation[Any]]) -> None:
        """Have `computations` kept up to date for `who`, in place of any that it wanted before."""
        self.wanted[who] = computations
        self._announce(())

    def set(self, declared: Mapping[Field[Any], Any] | None = None, /, **changes: Any) -> None:
        """Change fields of the snapshot, and those that follow from them, and call the watchers."""
        before = self.now
        self.now = now = derive(before, changes, declared or {})
        old, new = vars(before), vars(now)
        touched = (name for name in old if old[name] is not new[name] and name != "declared")
        changed: list[Watched] = [name for name in touched if old[name] != new[name]]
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
            self.set(**with_datasets(self.now, partial(selected, where=where)))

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

    def _learn(self, loaded: Dataset, changes: Changes) -> None:
        self._before_learn = self._before_learn or (self.now, self._history)
        alone = {"workspace": "learn", "models": None, "baseline": None}
        self._start(loaded, changes | alone, _History())

    def _start(self, loaded: Dataset, changes: Changes, history: _History) -> None:
        self._history, self.gesture = history, None
        afresh = _values(Snapshot(), *_OF_THE_DATA, "status", "selected")
        self.set(**afresh | changes, loaded=loaded)

    def start_review(self, *, this_image: bool = False) -> None:
        """Review the image on show or, by default, any that is under way or else the next."""
        now = self.now
        if this_image:
            names = [image.name for image in unedited(now.loaded).images]
            image: int | None = names.index(now.current.images[0].name)
        else:
            image = now.review.image if now.review else next_image(now.loaded, now.scoring.by)
        self._review(
            image,
            edits=now.all_edits,
            workspace="photo",
            all_images=True,
            playing=False,
            sketch=None,
        )

    def finish_image(self) -> None:
        """Count the image under review as done, and go on to the next."""
        now, classes = self.now, self.now.loaded.classes
        if now.review:
            keys = [classes.key_of(id) for id in now.settings.only_classes if id in classes.by_id]
            edits = with_review(now.loaded, now.review.image, now.annotations, keys)
            self._review(next_image(replace(now.loaded, edits=edits), now.scoring.by), edits=edits)

    def stop_review(self) -> None:
        """Leave the image under review unfinished. The next review goes on with it."""
        self.edit(review=None, edits=self.now.all_edits)

    def _review(self, image: int | None, **changes: Any) -> None:
        """Show the whole of an image for review or, with None, say that all are done."""
        if image is None:
            self.edit(review=None, edits=changes["edits"])
            self.set(message=_ALL_DONE)
        else:
            self.edit(review=Review(image), **changes)
            self.set(reveal=Reveal())

    def count_as_saved(self, written: Snapshot) -> None:
        """Note that a settings file holds the settings, the scoring and the goal of `written`.

        An open project still has to be saved.
        """
        if (saved := self.now.saved) and self.now.project is None and self._before_learn is None:
            in_file = _values(written, "scoring", "goal")
            self.set(saved=replace(saved, settings=written.saved_settings, **in_file))

    def edit(self, gesture: object = None, **changes: Any) -> None:
        """Like `set`, but it can be undone. Edits in one `gesture`, such as a drag, undo as one."""
        agreed = corrected(self.now, changes)
        if _values(self.now, *changes) == {name: agreed[name] for name in changes}:
            return
        if gesture is None or gesture is not self.gesture:
            self._history.done.append(self._undoable(changes))
        self.gesture = gesture
        self._history.undone.clear()
        self.set(**agreed)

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

    def _restore(self, origin: list[Changes], destination: list[Changes]) -> None:
        if origin:
            values = origin.pop()
            # Undo changes A's settings, but never switches the comparison on or off.
            if not (self.now.baseline and values.get("baseline")):
                values.pop("baseline", None)
            destination.append(self._undoable(values))
            self.gesture = None
            self.set(**values, status=None)

    def _undoable(self, changes: Changes) -> Changes:
        return _values(self.now, *_UNDOABLE, *changes.keys() & {"baseline"})


def _values(owner: object, *names: str) -> Changes:
    return {name: getattr(owner, name) for name in names}
