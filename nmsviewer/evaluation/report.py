"""The metrics that follow the sliders, cached between changes of the score threshold."""

from dataclasses import dataclass
from functools import cached_property

from nmsviewer.evaluation import Curve, Evaluation
from nmsviewer.evaluation.confusion import Errors, confused_pairs, matrix_of
from nmsviewer.evaluation.curves import pr_curve
from nmsviewer.evaluation.evaluator import Accumulated, Evaluator, no_threshold, score_thresholds
from nmsviewer.evaluation.metrics import without_score_threshold
from nmsviewer.model import Array, Dataset, Scoring, Settings
from nmsviewer.suppression import can_raise_score


@dataclass(frozen=True, eq=False)
class MetricsReport:
    """The metrics, curves and confusions of one set of settings."""

    evaluation: Evaluation
    """What `evaluate` gives."""
    _confused_pairs: Array
    _pooled: Curve
    _of_curves: Accumulated

    @cached_property
    def confusion(self) -> Array:
        """The confusion matrix. It grows with the square of the classes, so is made on demand."""
        return matrix_of(self._confused_pairs, self.evaluation)

    def curve(self, label: int | None = None) -> Curve:
        """Return the PR curve of one class or all. Only under `merge` does the score cut it off."""
        return self._pooled if label is None else pr_curve(self._of_curves, label)


class _Pass:
    """One suppression over all scores, matched and ranked."""

    def __init__(self, evaluator: Evaluator, settings: Settings) -> None:
        self.settings = settings
        self.accumulated, self.errors = evaluator.accumulate_with(
            evaluator.kept_by(settings), Errors.of
        )
        self.evaluation = Evaluation.at(self.accumulated, no_threshold(evaluator.dataset))
        self.curve = pr_curve(self.accumulated)


class MetricsCache:
    """Remembers its last pass over all scores, so that most changes of score run no NMS.

    Give each thread its own.
    """

    def __init__(self) -> None:
        self._evaluator: Evaluator | None = None
        self._scoring: Scoring | None = None
        self._pass: _Pass | None = None

    def report(self, dataset: Dataset, settings: Settings, scoring: Scoring) -> MetricsReport:
        """Return the report for `settings`."""
        evaluator = self._evaluator_of(dataset, scoring)
        whole = self._pass_of(evaluator, without_score_threshold(settings))
        if can_raise_score(settings):
            accumulated, errors = whole.accumulated, whole.errors
        else:
            accumulated, errors = evaluator.accumulate_with(evaluator.kept_by(settings), Errors.of)
        thresholds = score_thresholds(dataset, settings, [settings.score])
        evaluation = Evaluation.at(accumulated, thresholds)
        pairs = confused_pairs(evaluator, errors, thresholds[0])
        if settings.method == "merge":  # any faint box would stretch a kept one, and ruin its curve
            curve = pr_curve(accumulated)
            return MetricsReport(evaluation, pairs, curve, accumulated)
        if scoring.ap_over == "all":
            evaluation = evaluation.with_averages_of(whole.evaluation)
        return MetricsReport(evaluation, pairs, whole.curve, whole.accumulated)

    def _evaluator_of(self, dataset: Dataset, scoring: Scoring) -> Evaluator:
        evaluator = self._evaluator
        if evaluator is None or evaluator.dataset is not dataset or self._scoring != scoring:
            self._pass, self._scoring = None, scoring
            evaluator = self._evaluator = Evaluator(dataset, scoring)
        return evaluator

    def _pass_of(self, evaluator: Evaluator, settings: Settings) -> _Pass:
        if self._pass is None or self._pass.settings != settings:
            self._pass = None  # free the old one first: on a large dataset they are large
            self._pass = _Pass(evaluator, settings)
        return self._pass
