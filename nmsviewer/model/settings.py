"""How to suppress, how to score the result, and the presets of well-known libraries."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, NoReturn, Self, TypeVar

import numpy as np

from nmsviewer.model.classes import Classes, ClassInfo
from nmsviewer.model.messages import InputError, Notice
from nmsviewer.model.methods import METHODS, PARAMETERS
from nmsviewer.model.options import OPTIONS, OVERLAPS
from nmsviewer.model.text import join_first

EvalCap = int | Literal["auto"] | None
Zone = tuple[tuple[float, float], ...]
"""The corners of a polygon, as x and y in fractions of the image."""

MAX_CORNERS = 1000

_FLOAT32_MAX = float(np.finfo(np.float32).max)


_Class = TypeVar("_Class", bound=type)


def _with_parameters(cls: _Class) -> _Class:
    """Give a class a field for each row of `PARAMETERS`, with that row's default."""
    for name, parameter in PARAMETERS.items():
        cls.__annotations__[name] = float
        setattr(cls, name, parameter.default)
    return cls


_FROM_TABLE: Any = None


@dataclass(frozen=True, kw_only=True)
@_with_parameters
class Settings:
    """The settings of NMS.

    They apply in the order `best_class`, `only_classes`, `score`, `tile_iou`, `top_k`, the
    method, `score` again, `max_det`, and last `min_size` and `zone`. Scores and overlaps are
    compared with `>`. A class is given by its id, its name or, in saved settings, its `ClassInfo`;
    `resolved` turns them all into ids.
    """

    score: float = _FROM_TABLE
    iou: float = _FROM_TABLE
    method: str = "standard"
    overlap: str = "iou"
    classes: str = "per-class"
    cross_iou: float = _FROM_TABLE
    groups: Collection[Collection[Any]] = ()
    class_score: Mapping[Any, float] = field(default_factory=dict, hash=False)
    class_iou: Mapping[Any, float] = field(default_factory=dict, hash=False)
    sigma: float = _FROM_TABLE
    beta: float = _FROM_TABLE
    best_class: bool = False
    top_k: int | None = None
    max_det: int | None = None
    only_classes: Collection[Any] = ()
    tile_iou: float | None = None
    min_size: float | None = None
    zone: Zone | None = None

    def __post_init__(self) -> None:
        _clean(self)

    @property
    def has_filters(self) -> bool:
        """Whether `min_size` or `zone` is set."""
        return bool(self.min_size or self.zone)

    def as_shared(self, class_id: Any) -> Self:
        """Return the settings with one class's thresholds as the shared ones, for a grid."""
        scores, ious = dict(self.class_score), dict(self.class_iou)
        score, iou = scores.pop(class_id, self.score), ious.pop(class_id, self.iou)
        return replace(self, score=score, iou=iou, class_score=scores, class_iou=ious)

    def counting_as(self, other: "Settings") -> Self:
        """Return these settings with the classes, the least size and the zone of `other`.

        Those three decide which objects count, so runs that are compared must share them.
        """
        return replace(
            self, only_classes=other.only_classes, min_size=other.min_size, zone=other.zone
        )

    def unfiltered(self) -> Self:
        """Return the settings without `min_size` and `zone`."""
        return replace(self, min_size=None, zone=None)

    @property
    def parameters(self) -> dict[str, float]:
        """The numeric parameters that are in force under this method and class mode, by name."""
        method = METHODS[self.method]
        crossing = ["cross_iou"] if method.run and self.classes == "cross-class" else []
        return {name: getattr(self, name) for name in ("score", *method.parameters, *crossing)}

    @property
    def plain_overlap_name(self) -> str:
        """The name of `overlap`, such as "IoU" or "IoS"."""
        return OVERLAPS[self.overlap]

    @property
    def overlap_name(self) -> str:
        """The name of the value that the method compares, such as "IoU" or "DIoU"."""
        return METHODS[self.method].overlap_prefix + self.plain_overlap_name

    @property
    def class_keys(self) -> list[Any]:
        """Each class that the settings mention, once."""
        members = (member for group in self.groups for member in group)
        return [*dict.fromkeys([*self.only_classes, *self.class_score, *self.class_iou, *members])]

    def map_classes(self, to: Callable[[Any], Iterable[Any]]) -> Self:
        """Return the settings with each class replaced by those that `to` gives for it."""
        return replace(
            self,
            groups=[[new for key in group for new in to(key)] for group in self.groups],
            class_score={new: v for key, v in self.class_score.items() for new in to(key)},
            class_iou={new: v for key, v in self.class_iou.items() for new in to(key)},
            only_classes=[new for key in self.only_classes for new in to(key)],
        )

    def with_records(self, classes: Classes) -> Self:
        """Return the settings with a `ClassInfo` for each class, to save or take to other data."""
        return self.map_classes(
            lambda key: [classes.by_id[id] for id in classes.find(key)] or [key]
        )

    def resolved(self, classes: Classes) -> tuple[Self, tuple[Notice, ...]]:
        """Return the settings with ids alone, and a warning if they name classes that are absent.

        An absent name is dropped. An absent id stays, and has no effect.
        """
        if not (found := {key: classes.find(key) for key in self.class_keys}):
            return self, ()
        if self.only_classes and not any(found[key] for key in self.only_classes):
            cause = f"None of the classes that count ({_listed(self.only_classes)}) is in the data"
            raise InputError(f"{cause}, which has {classes.listed()}", code="absent_class")
        settings = self.map_classes(
            lambda key: found[key] or ([key] if isinstance(key, int) else [])
        )
        if not (absent := [key for key, ids in found.items() if not ids]):
            return settings, ()
        cause = f"The settings name classes that the data lacks: {_listed(absent)}."
        warning = Notice(f"{cause} It has {classes.listed()}.", True, code="absent_class")
        return settings, (warning,)

    def at(self, score: float, axis: str | None, value: float) -> Self:
        """Return these settings at a cell of a grid: with `score`, and `value` for any `axis`."""
        changes: dict[str, Any] = {axis: value} if axis else {}
        return replace(self, score=score, **changes)


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """How kept boxes are matched with the ground truth.

    An `eval_cap` of "auto" and a `clip` of None follow the data: `scoring_for` decides them.
    """

    protocol: str = "coco"
    match_iou: float = 0.5
    eval_cap: EvalCap = "auto"
    """COCO's limit on the boxes scored for each image and class, or None for no limit."""
    clip: bool | None = None
    """Clip the kept boxes and the truth to the image before matching, where its size is known."""
    ap_over: str = "all"
    """Whether AP and AR are over "all" scores, or only over the boxes that are "kept"."""
    by: str | None = None
    """The tag whose values slice the images: see `model.slices`."""

    def __post_init__(self) -> None:
        _clean(self)


def _clean(values: Settings | Scoring) -> None:
    """Replace each field with its checked, plain form, so that equal values compare equal."""
    for one in fields(values):
        value, spec = getattr(values, one.name), OPTIONS[one.name]
        if spec.kind == "choice":
            _check_choice(one.name, value, spec.choices)
        elif value is not one.default and not (one.name == "eval_cap" and value == "auto"):
            object.__setattr__(values, one.name, _CHECKS[spec.kind](one.name, value))


def _number(name: str, value: Any) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not -_FLOAT32_MAX <= value <= _FLOAT32_MAX:
        raise InputError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def _fraction(name: str, value: Any) -> float:
    if not 0 <= (number := _number(name, value)) <= 1:
        raise InputError(f"{name} must be between 0 and 1, not {value}")
    return number


def _positive(name: str, value: Any) -> float:
    if (number := _number(name, value)) <= 0 or math.isinf(1 / number):
        raise InputError(f"{name} must be above 0, not {value}")
    return number


def _cap(name: str, value: Any) -> int | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 < int(value) < 2**63:
        raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}")
    return int(value)


def _pixels(name: str, value: Any) -> float | None:
    if (number := _number(name, value)) < 0:
        raise InputError(f"{name} must be 0 or more pixels, not {value}")
    return number or None


def _zone(name: str, value: Any) -> Zone | None:
    """Return the corners of a polygon, which may be text: "0,0.4 1,0.4 1,1 0,1"."""
    try:
        numbers = re.findall(r"[^\s,;()\[\]]+", value) if isinstance(value, str) else value
        corners = np.array(numbers, float)
        corners = corners.reshape(-1, 2) if corners.ndim == 1 else corners
    except (ValueError, TypeError):
        corners = np.zeros(1)
    if not corners.size:
        return None
    if corners.shape[1:] != (2,) or not 3 <= len(corners) <= MAX_CORNERS:
        expected = f'3 to {MAX_CORNERS:,} corners, such as "0,0.4 1,0.4 1,1 0,1"'
        raise InputError(f"{name} must be {expected}, not {value!r:.80}")
    if not (np.abs(corners - 0.5) <= 1).all():
        cause = f"{name} is in fractions of the image, but it has {np.abs(corners).max():g}"
        raise InputError(f"{cause}. Divide each x by the image's width, and each y by its height")
    if np.linalg.matrix_rank(corners - corners[0]) < 2:
        raise InputError(f"{name} must have an area, but its corners lie on one line")
    return tuple(zip(*corners.T.tolist(), strict=True))


def _tag(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f'{name} must be the name of a tag, such as "prefix", not {value!r}')
    return value.strip()


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def _class_key(name: str, value: Any) -> int | str | ClassInfo:
    if isinstance(value, ClassInfo):
        return value
    if isinstance(value, str) and value.strip():
        return value.strip()
    if isinstance(value, bool) or not isinstance(value, Integral) or abs(int(value)) >= 2**63:
        raise InputError(f"{name} takes classes by name or by whole-number id, not {value!r}")
    return int(value)


def _class_list(name: str, value: Any) -> tuple[Any, ...]:
    many = isinstance(value, Iterable) and not isinstance(value, str | ClassInfo)
    keys = {_class_key(name, key) for key in (value if many else [] if value is None else [value])}
    return tuple(sorted(keys, key=_in_order))


def _in_order(key: Any) -> tuple[str, Any]:
    return type(key).__name__, key.id if isinstance(key, ClassInfo) else key


def _listed(keys: Iterable[Any]) -> str:
    keys = sorted(keys, key=_in_order)
    return join_first((key.name or key.id) if isinstance(key, ClassInfo) else key for key in keys)


def _check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


class _FrozenDict(dict[Any, float]):
    """A dict that cannot change. Unlike a mapping proxy, it pickles and converts to JSON."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("Settings are frozen: make new ones with dataclasses.replace")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


def _by_class(check: Callable[[str, Any], float], name: str, values: Any) -> dict[Any, float]:
    if values is None:
        return _FrozenDict()
    if not isinstance(values, Mapping):
        raise InputError(f"{name} must map classes to thresholds, not {values!r}")
    pairs = [(_class_key(name, k), check(f"{name}[{k}]", v)) for k, v in values.items()]
    # Two keys may turn out to mean one class, and the later must then win.
    return _FrozenDict(sorted(pairs) if all(type(k) is int for k, _ in pairs) else pairs)


def _groups(name: str, value: Any) -> tuple[tuple[Any, ...], ...]:
    groups = [] if value is None else list(value) if isinstance(value, Iterable) else [value]
    if not all(isinstance(group, Iterable) and not isinstance(group, str) for group in groups):
        raise InputError(f"{name} must be lists of classes, such as [[1, 2]], not {value!r}")
    members = [_class_list(name, group) for group in groups]
    seen: set[Any] = set()
    for group in members:
        if shared := seen.intersection(group):
            raise InputError(f"{name} must not share classes, but {_listed(shared)} is in two")
        seen.update(group)
    return tuple(sorted(filter(None, members), key=lambda group: _in_order(group[0])))


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "any": _number,
    "fraction": _fraction,
    "optional fraction": _fraction,
    "positive": _positive,
    "cap": _cap,
    "flag": _flag,
    "pixels": _pixels,
    "zone": _zone,
    "tag": _tag,
    "classes": _class_list,
    "groups": _groups,
    "score by class": partial(_by_class, _number),
    "iou by class": partial(_by_class, _fraction),
}

PRESETS = {
    "Ultralytics predict": Settings(
        score=0.25, iou=0.7, best_class=True, top_k=30_000, max_det=300
    ),
    "Ultralytics OBB": Settings(
        score=0.25,
        iou=0.7,
        best_class=True,
        top_k=30_000,
        max_det=300,
        method="fast",
        overlap="probiou",
    ),
    "Ultralytics val": Settings(score=0.001, iou=0.7, top_k=30_000, max_det=300),
    "YOLOv5 detect": Settings(score=0.25, iou=0.45, best_class=True, top_k=30_000, max_det=1000),
    "torchvision Faster R-CNN": Settings(score=0.05, iou=0.5, max_det=100),
    # RetinaNet's cap of 1,000 before NMS is for each pyramid level, which `top_k` cannot express.
    "torchvision RetinaNet": Settings(score=0.05, iou=0.5, max_det=300),
    "MMDetection Faster R-CNN": Settings(score=0.05, iou=0.5, max_det=100),
    "SAHI": Settings(score=0.25, tile_iou=0.7, method="merge", overlap="ios", iou=0.5),
}


def why_idle(name: str, settings: Settings, scoring: Scoring) -> str:
    """Return why an option has no effect under the others, or "" if it has one."""
    suppresses = METHODS[settings.method].run is not None
    if name == "cross_iou" and settings.classes != "cross-class":
        return "Only cross-class NMS has a threshold between classes."
    is_unread = name.removeprefix("class_") in PARAMETERS.keys() - settings.parameters.keys()
    if is_unread or (name in ("overlap", "classes", "groups") and not suppresses):
        return f"The method {settings.method} has no such setting."
    if name == "groups" and settings.classes == "agnostic":
        return "Agnostic NMS already takes all classes as one."
    if name == "eval_cap" and scoring.protocol != "coco":
        return f"The protocol {scoring.protocol} scores every box."
    return ""


def parameter_title(name: str, settings: Settings) -> str:
    """Return the title of one of `PARAMETERS`. The NMS IoU's names the overlap in force."""
    return f"NMS {settings.overlap_name}" if name == "iou" else PARAMETERS[name].title


def parameter_noun(name: str, settings: Settings) -> str:
    """Like `parameter_title`, but for the middle of a sentence."""
    return f"the {parameter_title(name, settings)}" if name == "iou" else PARAMETERS[name].noun
