"""How a search obeys the class menu: it runs on that class alone."""

from dataclasses import replace
from typing import Any

from nmsviewer.evaluation import Run
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.thresholds import BY_CLASS
from nmsviewer.model import Advice, Goal, Notice, Option, Settings


def narrowed(now: Snapshot, side: str = "B") -> Run:
    """Return a side's run on the images in scope, with only the chosen class counting."""
    run = now.runs_in_scope[side]
    if now.class_filter is None:
        return run
    return run.changed(replace(as_shared(now, run.settings), only_classes=counting_ids(now)))


def as_shared(now: Snapshot, settings: Settings) -> Settings:
    """Return settings in which the chosen class's own thresholds have become the shared ones.

    A search varies only those, so it would otherwise leave that class as it is.
    """
    changes: dict[str, Any] = {}
    for name, field in BY_CLASS.items() if now.class_filter is not None else ():
        changes[field] = own = dict(getattr(settings, field))
        changes[name] = own.pop(counting_ids(now)[0], getattr(settings, name))
    return replace(settings, **changes)


def counting_ids(now: Snapshot) -> tuple[int, ...]:
    """Return the id of the class that is chosen or, with none, those of the classes that count."""
    if now.class_filter is None:
        return tuple(now.settings.only_classes)
    return (now.dataset.classes.ids[now.class_filter],)


def goal_of(now: Snapshot) -> Goal:
    """Return the goal, less what means nothing for one chosen class."""
    if now.class_filter is None:
        return now.goal
    return replace(now.goal, each_class=False, per_class=False)


def not_exported(now: Snapshot) -> tuple[Notice, ...]:
    """Return a notice if classes that the menu hides would be saved and exported all the same."""
    classes, ids = now.loaded.classes, counting_ids(now)
    if now.class_filter is None or set(ids) == set(now.settings.only_classes or classes.ids):
        return ()
    cause = "The class menu is not saved or exported: tuning sets the other classes too."
    names = {id: classes.names[classes.ids.index(id)] for id in ids}
    keys = (name if classes.find(name) == [id] else id for id, name in names.items())
    only = Option("only_classes", tuple(keys))
    return (Notice(cause, True, code="class_menu", advice=Advice("To drop them, set {}.", only)),)


def caveat(now: Snapshot) -> str:
    """Return a sentence if leaving out the other classes can change the chosen one's boxes."""
    settings = now.settings
    meet = settings.classes != "per-class" or settings.groups or settings.top_k or settings.max_det
    if now.class_filter is None or not meet:
        return ""
    return "The search left out the other classes, which compete with this one."
