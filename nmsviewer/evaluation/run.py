"""A run: a dataset under some settings and scoring, with each result computed once."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Generic, TypeVar

import numpy as np

from nmsviewer.evaluation.causes import Diagnosis, diagnose
from nmsviewer.evaluation.matching import Matches, match
from nmsviewer.evaluation.metrics import Evaluation, Ranked, settings_for_ap, settings_for_curve
from nmsviewer.model import (
    Advice,
    Candidates,
    Dataset,
    Fate,
    InputError,
    Notice,
    Option,
    Outcome,
    Scoring,
    Settings,
    Truth,
)
from nmsviewer.model.defaults import classes_that_count, scoring_for, starting_settings
from nmsviewer.model.settings import EvalCap
from nmsviewer.model.slices import passes_filters, slices_of
from nmsviewer.runtime.threads import map_parts
from nmsviewer.suppression import can_raise_score, raise_score, suppress_dataset
from nmsviewer.suppression.inputs import check_settings

_Value = TypeVar("_Value")


class _computed_once(Generic[_Value]):
    """A cached property. Python 3.11's own makes every run wait while any one run computes."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, run: Any, _: type) -> _Value:
        value = vars(run)[self._compute.__name__] = self._compute(run)
        return value


class Run:
    """A dataset under some settings and scoring. Each result is computed when first read.

    Whatever is not given follows the data. `name` is what sentences and tables call the model.
    """

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings | None = None,
        scoring: Scoring | None = None,
        name: str = "",
    ) -> None:
        self.dataset, self.settings, self.notices = prepare(dataset, settings)
        self.loaded = dataset
        """The dataset as given. `dataset` has only the objects of the classes that count."""
        self.scoring = scoring_for(dataset, scoring or Scoring())
        self.name = name

    def changed(self, settings: Settings | None = None, scoring: Scoring | None = None) -> "Run":
        """Return the run of the same data under other settings, or other scoring."""
        settings, scoring = settings or self.settings, scoring or self.scoring
        if (settings, scoring) == (self.settings, self.scoring):
            return self
        run = Run(self.loaded, settings, scoring, self.name)
        return self if (run.settings, run.scoring) == (self.settings, self.scoring) else run

    def named(self, name: str) -> "Run":
        """Return this run, with the results that it has so far, under another name."""
        run = copy(self)
        run.name = name
        return run

    def at_higher_score(self, settings: Settings) -> "Run":
        """Like `changed`, but cut this run's outcome and run no NMS. See `raise_score`."""
        run = Run(self.loaded, settings, self.scoring, self.name)
        vars(run)["outcome"] = raise_score(self.outcome, run.dataset, run.settings)
        if matches := vars(self).get("matches"):  # a lower score never changes a higher one's match
            stays = run.outcome.fate[self.outcome.keep] == Fate.KEPT.value
            vars(run)["matches"] = Matches.of(
                matches.status[stays], matches.object[stays], run.truth
            )
        return run

    def image(self, index: int) -> "Run":
        """Return the run of one image, scored as the whole dataset is."""
        return Run(self.loaded.image(index), self.settings, self.scoring, self.name)

    @property
    def truth(self) -> Truth:
        """The objects of the classes that count. With no ground truth, an `InputError`."""
        return self.dataset.require_truth()

    @_computed_once
    def outcome(self) -> Outcome:
        """What NMS did to each candidate."""
        return suppress_dataset(self.dataset, self.settings)

    @_computed_once
    def kept(self) -> Candidates:
        """The kept boxes, as NMS left them."""
        return self.outcome.kept(self.dataset.candidates)

    @_computed_once
    def matches(self) -> Matches:
        """The kept boxes paired with the objects, at the match IoU."""
        return match(self.dataset, self.outcome, self.scoring)

    @_computed_once
    def diagnosis(self) -> Diagnosis:
        """The cause of each miss and each false positive."""
        return diagnose(self.dataset, self.settings, self.scoring, self.outcome, self.matches)

    @_computed_once
    def ranked(self) -> Ranked:
        """The pass over all scores, which gives the PR curves."""
        kept = vars(self).get("_at_all_scores")
        return Ranked(self.dataset, settings_for_curve(self.settings), self.scoring, kept)

    @_computed_once
    def _at_all_scores(self) -> Candidates:
        return self.changed(settings_for_curve(self.settings)).kept

    @_computed_once
    def slices(self) -> dict[str, Evaluation]:
        """The `evaluation` of each slice under `scoring.by`. They share one pass of NMS."""
        if not self.scoring.by:
            return {}
        names, slice_of_image = slices_of(self.dataset, self.scoring.by)
        kept, settings = self._at_all_scores, settings_for_curve(self.settings)
        runs_again = not can_raise_score(self.settings)  # only then are the candidates needed
        dataset = self.dataset if runs_again else replace(self.dataset, candidates=kept)

        def evaluate_slice(position: int) -> Evaluation:
            images = np.flatnonzero(slice_of_image == position)
            part = dataset.take(images)
            own = kept.of_images(images) if runs_again else part.candidates
            return Ranked(part, settings, self.scoring, own).evaluation_at(self.settings)

        found = map_parts(evaluate_slice, len(names), "Evaluating slices")
        return dict(zip(names, found, strict=True))

    @_computed_once
    def evaluation(self) -> Evaluation:
        """The metrics. They never hold all kept boxes at once, and so do not read `outcome`."""
        if self.scoring.ap_over == "kept" and "ranked" not in vars(self):
            return Ranked(self.dataset, self.settings, self.scoring).evaluation
        return self.ranked.evaluation_at(self.settings)

    @property
    def for_ap(self) -> "Run":
        """The run whose kept boxes AP and AR are computed from."""
        return self.changed(settings_for_ap(self.settings, self.scoring))

    def evaluate_after(self, earlier: "Run | None") -> Evaluation:
        """Return `evaluation`, and leave the PR curve ready.

        If `earlier` differs only in its score thresholds, its pass is reused and no NMS runs.
        """
        inputs = settings_for_curve(self.settings), self.scoring
        ranked = vars(earlier).get("ranked") if earlier and earlier.loaded is self.loaded else None
        if ranked and ranked.inputs[1:] == inputs:
            vars(self)["ranked"] = ranked
        self.ranked.curve()
        return self.evaluation


def prepare(
    dataset: Dataset, settings: Settings | None
) -> tuple[Dataset, Settings, tuple[Notice, ...]]:
    """Return the dataset and settings to compute with, and warnings of what the data lacks.

    The settings then know classes by id alone, and the truth has only the classes that count.
    Its objects that fail `min_size` or `zone` are marked as ignored.
    """
    if not isinstance(dataset, Dataset):
        raise InputError(f"dataset must be what load() returns, not {type(dataset).__name__}")
    settings = starting_settings(dataset) if settings is None else check_settings(settings)
    settings, notices = settings.resolved(dataset.classes)
    settings = replace(settings, only_classes=settings.only_classes or classes_that_count(dataset))
    if settings.tile_iou is not None and dataset.candidates.tile is None:
        cause = "The candidates carry no tiles, so there is no NMS within tiles."
        advice = Advice("Leave out {}.", Option("tile_iou"))
        notices += (Notice(cause, True, code="no_tiles", advice=advice),)
    if settings.only_classes and (truth := dataset.truth) is not None:
        counts = np.isin(dataset.classes.ids, list(settings.only_classes))[truth.labels]
        dataset = dataset if counts.all() else replace(dataset, truth=truth[counts])
    if settings.has_filters and (truth := dataset.truth) is not None:
        fails = ~(truth.ignored | passes_filters(truth, dataset.image_sizes, settings))
        if fails.any():
            dataset = replace(dataset, truth=replace(truth, difficult=truth.difficult | fails))
    return dataset, settings, notices


def evaluate(
    dataset: Dataset,
    settings: Settings | None = None,
    *,
    protocol: str = "coco",
    match_iou: float = 0.5,
    eval_cap: EvalCap = "auto",
    clip: bool | None = None,
    ap_over: str = "all",
    by: str | None = None,
) -> Evaluation:
    """Suppress the candidates, and return the counts of the kept boxes, and AP and AR.

    Args:
        dataset: What `load` returns, with ground truth.
        settings: The settings of NMS. By default, those of the model's framework.
        protocol: "coco", "voc" (all points) or "voc07" (11 points).
        match_iou: A box finds an object at an IoU `>=` this. It decides the counts and VOC's AP;
            COCO's AP has its own IoUs.
        eval_cap: COCO's most boxes for an image and class, or None. By default 100, but none
            where an image has over 50 objects of one class.
        clip: Clip boxes and objects to their image. By default, where the truth runs off it.
        ap_over: "all" scores, as papers report AP and AR, or only the boxes that are "kept".
        by: A tag, such as "prefix" or "folder", to give figures for each of its values.

    Returns:
        `metrics` by name, `per_class` with an array of length C for each, and `notices`. Under
        `by`, `slices` has the metrics of each value.

    Example:
        >>> metrics = nv.evaluate(dataset, nv.Settings(iou=0.5)).metrics
        >>> metrics["tp"] + metrics["fn"]
        149
    """
    scoring = Scoring(
        protocol=protocol, match_iou=match_iou, eval_cap=eval_cap, clip=clip, ap_over=ap_over, by=by
    )
    run = Run(dataset, settings, scoring)
    slices = {name: one.metrics for name, one in run.slices.items()}  # first, to share their NMS
    notices = run.notices + run.evaluation.notices
    return replace(run.evaluation, notices=notices, slices=slices, run=run)
