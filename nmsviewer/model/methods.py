"""The tables of NMS methods and of their numeric parameters.

`Settings`, the flags, the sliders, the sweep's axis, the remedies, the step-through and the
summaries are all made from these rows.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Parameter:
    """A number among the settings."""

    name: str
    title: str
    """The label of its slider."""
    noun: str
    """What a sentence calls it."""
    default: float
    domain: Literal["any", "fraction", "positive"]
    """The values that it accepts: any finite one, 0 to 1, or above 0."""
    help: str
    span: tuple[float, float] = (0, 1)
    """The range of its slider."""
    sweep: tuple[float, ...] = ()
    """The values that `sweep`, `tune` and the heat map try. With none, it is never varied."""
    extremes: tuple[float, ...] = ()
    """Further values that `tune` tries."""
    coarse: tuple[float, ...] = ()
    """Fewer values, for comparing all the methods. With none, `sweep` serves."""
    loosens: bool = False
    """Whether a larger value spares boxes. A remedy may then raise it to the end of `span`."""


@dataclass(frozen=True)
class Method:
    """A variant of NMS. Its templates may name `{overlap}` and any parameter."""

    name: str
    title: str
    run: str | None
    """Its function in `nmsviewer.suppression.methods`, as "module.function". None does nothing."""
    parameters: tuple[str, ...]
    """The rows of `PARAMETERS` that it depends on, besides `score` and `cross_iou`."""
    help: str
    iterative: bool = False
    """Whether the method picks the best box left, again and again, and so has steps to show."""
    decay: str = ""
    """For a method that lowers scores, a template of the factor, such as "(1 − {overlap})"."""
    fuses: bool = False
    """Kept boxes move, so a low score can affect a higher one."""
    needs_positive_scores: bool = False
    """Whether the method multiplies by scores, so that they cannot be negative."""
    step: str = "Remove those whose {overlap} is above {iou}"
    """A template of what a pick does to the other boxes, for the step-through."""
    overlap_prefix: str = ""
    """Put before "IoU" or "IoS" where it compares another value than the plain overlap."""
    note: str = ""
    """Added to the explanation of a box that it removed. `{overlap}` is the plain overlap."""
    as_remedy: bool = False
    """Whether a remedy may offer this method, to bring back a missed object."""

    @property
    def decays(self) -> bool:
        """Whether it lowers scores instead of removing boxes."""
        return bool(self.decay)

    @property
    def takes_rotated(self) -> bool:
        """Whether it needs only an overlap. Fusing and DIoU's diagonal need upright boxes."""
        return not self.fuses and "beta" not in self.parameters

    @property
    def axis(self) -> str | None:
        """The parameter that is varied beside the score: its first that has sweep values."""
        return next((name for name in self.parameters if PARAMETERS[name].sweep), None)


def _steps(first: int, last: int, per_unit: int) -> tuple[float, ...]:
    return tuple(k / per_unit for k in range(first, last + 1))


# fmt: off
PARAMETERS = {parameter.name: parameter for parameter in (
    Parameter("score", "Score", "the score threshold", 0.25, "any",
              "A box needs a score above this.",
              sweep=(0.001, *_steps(1, 99, 100)), extremes=(0, 0.002, 0.003, 0.005, 0.007),
              coarse=_steps(1, 19, 20)),
    Parameter("iou", "NMS IoU", "the NMS IoU", 0.5, "fraction",
              "A better box suppresses the boxes that it overlaps by more than this.",
              sweep=_steps(1, 19, 20), coarse=_steps(2, 9, 10), loosens=True),
    Parameter("sigma", "Sigma", "sigma", 0.5, "positive",
              "The width of the Gaussian decay: the smaller, the more an overlap costs.",
              span=(0, 2), sweep=_steps(1, 20, 20), extremes=(0.01, 0.02, 1.5, 2.0),
              coarse=(0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0), loosens=True),
    Parameter("beta", "Beta", "beta", 1.0, "positive",
              "DIoU's exponent: the larger, the less the distance between centres counts.",
              span=(0, 2)),
    Parameter("cross_iou", "Cross-class IoU", "the threshold between classes", 0.7, "fraction",
              "In cross-class mode, a box of another class suppresses at an overlap above this.",
              loosens=True),
)}

METHODS = {method.name: method for method in (
    Method("none", "None", None, (),
           "No suppression: for NMS-free models, or finished detections."),
    Method("standard", "Standard", "greedy.run", ("iou",),
           "The best box removes every box that overlaps it by more than the NMS IoU.",
           iterative=True, as_remedy=True),
    Method("diou", "DIoU", "greedy.run", ("iou", "beta"),
           "Like standard, but boxes whose centres lie apart count as overlapping less.",
           iterative=True, as_remedy=True, overlap_prefix="D",
           note="That is their {overlap}, less a penalty for any distance between their centres."),
    Method("soft-linear", "Soft, linear", "soft.run", ("iou",),
           "Past the NMS IoU, a box's score is multiplied by 1 − overlap instead of removed.",
           iterative=True, as_remedy=True, needs_positive_scores=True, decay="(1 − {overlap})",
           step="Above {iou}, scale the score by 1 − {overlap}"),
    Method("soft-gaussian", "Soft, Gaussian", "soft.run", ("sigma",),
           "Every overlap multiplies a box's score by exp(−overlap² / sigma).",
           iterative=True, as_remedy=True, needs_positive_scores=True,
           decay="exp(−{overlap}² / {sigma})",
           step="Scale each score by exp(−{overlap}² / {sigma})"),
    Method("fast", "Fast", "greedy.fast", ("iou",),
           "Any better box can remove a box, even one that is removed itself."),
    Method("matrix", "Matrix", "soft.matrix", ("sigma",),
           "Decays all scores at once, sparing boxes whose suppressor is overlapped itself.",
           needs_positive_scores=True, decay="exp(−({overlap}² − {compensation}) / {sigma})"),
    Method("vote", "Box voting", "fusion.vote", ("iou",),
           "Each survivor moves to the score-weighted mean of the boxes that it suppressed.",
           iterative=True, fuses=True, needs_positive_scores=True),
    Method("wbf", "Weighted fusion", "fusion.weighted", ("iou",),
           "Overlapping boxes fuse into their weighted mean, with their mean score.",
           fuses=True, needs_positive_scores=True,
           note="The overlap is with the box as fused so far."),
    Method("merge", "Merge", "fusion.merge", ("iou",),
           "Each survivor grows to enclose the boxes that it suppressed.",
           iterative=True, fuses=True),
)}
# fmt: on
