"""What tuning aims for."""

from dataclasses import dataclass
from numbers import Real

from nmsviewer.model.messages import Advice, InputError, Option

CONFIDENCE = 0.95
_AIMS = {  # by the target, the constraint, and whether that holds for each class
    ("F1", None, False): "the best F1",
    ("recall", "precision", False): "the best recall at a precision of {floor:g}",
    ("recall", "precision", True): "the best recall at a precision of {floor:g} for every class",
    ("precision", "recall", False): "the best precision at a recall of {floor:g}",
    ("precision", "recall", True): "the best precision at a recall of {floor:g} for every class",
    ("count_error", None, False): "the least count error",
    ("count_error", "precision", False): "the least count error at a precision of {floor:g}",
    ("count_error", "recall", False): "the least count error at a recall of {floor:g}",
}


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The best `target`, among the thresholds that keep `constraint` at `floor` or more."""

    min_precision: float | None = None
    min_recall: float | None = None
    count: bool = False
    """Aim for the least count error."""
    each_class: bool = False
    """The floor holds for every class, and not only pooled."""
    confidence: float | None = CONFIDENCE
    """The floor holds on a new set of images with this probability; with None, on these alone.
    A goal with no floor has None."""
    per_class: bool = False
    """Common classes may get score thresholds of their own."""
    for_: str | None = None
    """The export target that has to run the result."""

    def __post_init__(self) -> None:
        for name in ("min_precision", "min_recall"):
            if not _is_within(getattr(self, name), 0, 1):
                raise InputError(f"{name} must be between 0 and 1, not {getattr(self, name)!r}")
        if not _is_within(self.confidence, 0.5, 0.9999):
            raise InputError(f"confidence must be between 0.5 and 0.9999, not {self.confidence!r}")
        floors = Option("min_precision"), Option("min_recall")
        if self.min_precision is not None and self.min_recall is not None:
            advice = Advice("Set {} or {}, not both.", *floors)
            raise InputError("There can be one floor", advice=advice)
        if self.constraint is None and self.confidence == CONFIDENCE:
            object.__setattr__(self, "confidence", None)
        for name in ("each_class", "confidence"):
            if getattr(self, name) and self.constraint is None:
                advice = Advice("With {}, also set {} or {}.", Option(name), *floors)
                raise InputError("There is no floor to hold", advice=advice)
        for name in ("each_class", "per_class"):
            if getattr(self, name) and self.count:
                options = Option(name), Option("only_classes")
                advice = Advice("Leave out {}; to count one class, set {}.", *options)
                raise InputError("The count error is over all classes together", advice=advice)

    @property
    def constraint(self) -> str | None:
        """The metric that has a floor, if any has."""
        if self.min_precision is not None:
            return "precision"
        return None if self.min_recall is None else "recall"

    @property
    def floor(self) -> float:
        """The least value of `constraint`; 0 without one."""
        return self.min_precision or self.min_recall or 0.0

    @property
    def target(self) -> str:
        """The metric to improve."""
        targets = {None: "F1", "precision": "recall", "recall": "precision"}
        return "count_error" if self.count else targets[self.constraint]

    def __str__(self) -> str:
        aim = _AIMS[self.target, self.constraint, self.each_class].format(floor=self.floor)
        confidence = [f"with {100 * self.confidence:g}% confidence"] if self.confidence else []
        return ", ".join([aim, *confidence, *([f"in {self.for_}"] if self.for_ else [])])


def _is_within(value: object, low: float, high: float) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return value is None or (is_number and low <= float(value) <= high)  # type: ignore[arg-type]
