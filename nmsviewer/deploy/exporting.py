"""Settings as code for a target."""

from dataclasses import dataclass
from typing import Any

from nmsviewer.deploy.fitting import fit
from nmsviewer.deploy.limitations import Refusal
from nmsviewer.deploy.numbering import has_id, number_classes, with_saved_indices
from nmsviewer.deploy.targets import target_for
from nmsviewer.model import Dataset, Goal, Notice, Scoring, Settings
from nmsviewer.model.defaults import starting_settings
from nmsviewer.suppression.inputs import check_settings
from nmsviewer.tuning.tune import Tuning


@dataclass(frozen=True)
class Export:
    """The result of `export`."""

    code: str
    notices: tuple[Notice, ...]
    """The defaults that the target changes, the code's figures, and how classes are numbered."""
    settings: Settings
    """What the code really does, with the data's class ids."""
    metrics: dict[str, Any] | None = None
    """What `evaluate` gives for the code, with AP over its kept boxes, if there is ground truth."""


def export(
    target: str,
    settings: Settings | Tuning | None = None,
    dataset: Dataset | None = None,
    scoring: Scoring | None = None,
    *,
    goal: Goal | None = None,
    may_tune: bool = True,
) -> Export:
    """Return the settings as code for a target, or raise if the code would not keep their promise.

    A result of `tune` brings its goal and scoring. A dataset tells the model's head, input size
    and class indices. With ground truth, thresholds that miss the goal are tuned again.
    """
    if isinstance(tuning := settings, Tuning):
        if not tuning.met:
            raise Refusal(f"The goal was not met. {tuning.sentences[0]}", code="not_exported")
        scoring, goal = scoring or tuning.scoring, goal or tuning.goal
    given = settings.settings if isinstance(settings, Tuning) else settings
    given = check_settings(given or (starting_settings(dataset) if dataset else None))
    chosen = target_for(target, given, dataset, goal := goal or Goal())
    fitted = fit(chosen, given, dataset, scoring or Scoring(), goal, may_tune=may_tune)
    classes = with_saved_indices(fitted.classes, given)
    typed = [] if dataset else given.class_keys
    numbering = number_classes(fitted.settings, classes, chosen.knows, typed)
    texts = [*chosen.caveats(fitted.settings), *filter(None, [chosen.unlike_ours])]
    caveats = (Notice(f"{text}.", code="export_caveat") for text in texts)
    only_named = {c.id: c.name for c in classes.by_id.values() if not has_id(c)}
    return Export(
        chosen.write(numbering.settings, numbering.legend),
        (*fitted.notices, *caveats, *numbering.notices),
        fitted.settings.map_classes(lambda id: [only_named.get(id, id)]),
        fitted.metrics,
    )
