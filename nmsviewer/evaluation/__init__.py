"""Evaluating kept boxes against the ground truth: matches, counts, AP, curves and confusions."""

from nmsviewer.evaluation.confusion import confusion_matrix
from nmsviewer.evaluation.curves import Curve
from nmsviewer.evaluation.match_kernel import MatchStatus
from nmsviewer.evaluation.matching import Matches, match
from nmsviewer.evaluation.metrics import Evaluation, evaluate, evaluate_outcome, evaluate_settings
from nmsviewer.evaluation.prepare import prepare

__all__ = [
    "Curve",
    "Evaluation",
    "MatchStatus",
    "Matches",
    "confusion_matrix",
    "evaluate",
    "evaluate_outcome",
    "evaluate_settings",
    "match",
    "prepare",
]
