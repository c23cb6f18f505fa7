"""Evaluating kept boxes against the ground truth: matches, counts, AP, curves and causes."""

from nmsviewer.evaluation.confusion import confusion_matrix
from nmsviewer.evaluation.curves import Curve
from nmsviewer.evaluation.match_kernel import MatchStatus
from nmsviewer.evaluation.matching import Matches, match
from nmsviewer.evaluation.metrics import Evaluation
from nmsviewer.evaluation.run import Run, evaluate, prepare

__all__ = [
    "Curve",
    "Evaluation",
    "MatchStatus",
    "Matches",
    "Run",
    "confusion_matrix",
    "evaluate",
    "match",
    "prepare",
]
