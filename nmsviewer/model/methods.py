"""The table of NMS variants. The controls, the command line and the sweep's axes come from it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    kernel: str | None
    """The module of `nmsviewer.suppression.methods` that runs it, if anything is to be done."""
    reads: tuple[str, ...]
    """Which of `iou`, `overlap`, `sigma` and `beta` it depends on."""
    help: str
    picks: bool = False
    """It picks the best box left, again and again, so it can be shown step by step."""
    decays: bool = False
    """It lowers scores instead of removing boxes."""
    fuses: bool = False
    """Kept boxes move, so a low score can affect a higher one."""
    weighs: bool = False
    """It multiplies by scores, so they cannot be negative."""


_HARD = ("iou", "overlap")
_GAUSSIAN = ("sigma", "overlap")

# fmt: off
METHODS = {method.name: method for method in (
    Method("none", "None", None, (),
           "No suppression: for NMS-free models, or finished detections."),
    Method("standard", "Standard", "greedy", _HARD,
           "The best box removes every box that overlaps it by more than the NMS IoU.",
           picks=True),
    Method("diou", "DIoU", "greedy", (*_HARD, "beta"),
           "Like standard, but boxes whose centres lie apart count as overlapping less.",
           picks=True),
    Method("soft-linear", "Soft, linear", "soft", _HARD,
           "Past the NMS IoU, a box's score is multiplied by 1 − overlap instead of removed.",
           picks=True, decays=True, weighs=True),
    Method("soft-gaussian", "Soft, Gaussian", "soft", _GAUSSIAN,
           "Every overlap multiplies a box's score by exp(−overlap² / sigma).",
           picks=True, decays=True, weighs=True),
    Method("fast", "Fast", "fast", _HARD,
           "Any better box can remove a box, even one that is removed itself."),
    Method("matrix", "Matrix", "matrix", _GAUSSIAN,
           "Decays all scores at once, sparing boxes whose suppressor is overlapped itself.",
           decays=True, weighs=True),
    Method("vote", "Box voting", "vote", _HARD,
           "Each survivor moves to the score-weighted mean of the boxes that it suppressed.",
           picks=True, fuses=True, weighs=True),
    Method("wbf", "Weighted fusion", "wbf", _HARD,
           "Overlapping boxes fuse into their weighted mean, with their mean score.",
           fuses=True, weighs=True),
    Method("merge", "Merge", "merge", _HARD,
           "Each survivor grows to enclose the boxes that it suppressed.",
           picks=True, fuses=True),
)}
# fmt: on
