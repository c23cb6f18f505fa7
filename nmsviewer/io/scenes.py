"""Scenes on disk. A scene with words, such as a title or a question, is a lesson."""

import base64
import io
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from PIL import Image

from nmsviewer.io import project
from nmsviewer.io.common.atomic import NO_INPUTS, Guard
from nmsviewer.io.common.files import resource
from nmsviewer.io.common.images import decode_image
from nmsviewer.io.common.limits import naming
from nmsviewer.model import PARAMETERS, Array, InputError, Scoring, Settings
from nmsviewer.model.defaults import COCO_CAP
from nmsviewer.model.scene import SILHOUETTES, Box, Photo, Scene, SceneBox, SceneObject

MAX_BOXES = 10_000
MAX_TILES = 16
MAX_SIDE = 10_000
MAX_PHOTO_BYTES = 8 << 20
MAX_PHOTO_PIXELS = 16_000_000

WORDS = ("title", "text", "try_this", "question", "answer")
CONTROLS = (
    *("method", "classes", "overlap", *PARAMETERS, "top_k", "max_det", "best_class"),
    *("protocol", "match_iou", "eval_cap"),
)
"""The fields of `Settings` and `Scoring` that a lesson can show a control for."""
METRICS = ("counts", "precision", "recall", "F1", "accuracy", "AP")
"""What a lesson can show of its evaluation. "counts" are TP, FP and FN."""

Show = Literal[
    "boxes", "anchors", "overlap", "code", "decay", "tiles", "cost",
    "counts", "confusion", "ranking", "classes", "map", "thresholds", "one-to-one", "rotated",
]  # fmt: skip
"""The drawing beside a lesson's scene, or "boxes" for none."""
SHOW_PAIRS = ("overlap", "code", "decay", "tiles", "rotated")
"""The drawings that give the selected pair's formulas, in place of the canvas's card."""
NEED_OBJECTS = (
    *("counts", "confusion", "ranking", "classes", "map"),
    *("thresholds", "one-to-one", "rotated"),
)

_SHOWN = ("show", "select", "steps", "controls", "metrics", "move")

_AS_DRAWN = {"eval_cap": COCO_CAP, "clip": False, "ap_over": "kept"}
"""Unless its file says otherwise, a scene is scored as it is drawn: its kept boxes, whole."""

_Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
_Corners = tuple[_Number, _Number, _Number, _Number]
_Position = Annotated[int, msgspec.Meta(ge=0)]
_Side = Annotated[int, msgspec.Meta(ge=1, le=MAX_SIDE)]


class Stage(IntEnum):
    """How far a lesson has got."""

    TEXT = 0
    QUESTION = 1
    """The question, and the thing to try."""
    MOVED = 2
    """The same words, with the lesson's `move` made."""
    ANSWER = 3


@dataclass(frozen=True)
class Lesson:
    """A scene with its settings, and the words that are shown beside it."""

    title: str
    text: str
    try_this: str
    scene: Scene
    settings: Settings
    scoring: Scoring
    show: Show = "boxes"
    question: str = ""
    answer: str = ""
    controls: tuple[str, ...] | None = None
    """Some of `CONTROLS`, or None for the usual ones."""
    metrics: tuple[str, ...] | None = None
    """Some of `METRICS`, or None for the usual ones."""
    select: int | None = None
    """The position in the scene's boxes of the one that is drawn about, or else selected."""
    steps: bool = False
    """Whether Page Down goes through the step-through after the text."""
    move: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The values that Page Down gives some of `CONTROLS`, between the question and the answer."""

    def changed(self, values: Mapping[str, Any]) -> "Lesson":
        """Return the lesson with other values for some fields of its settings or its scoring."""
        of_scoring = {name: v for name, v in values.items() if name in vars(self.scoring)}
        of_settings = {name: value for name, value in values.items() if name not in of_scoring}
        settings = replace(self.settings, **of_settings)
        return replace(self, settings=settings, scoring=replace(self.scoring, **of_scoring))

    def value_of(self, control: str) -> Any:
        """Return the value of one of `CONTROLS`."""
        return (vars(self.settings) | vars(self.scoring))[control]

    @property
    def stages(self) -> list[Stage]:
        """The stages that have anything to show. The first is always among them."""
        parts = True, (self.question + self.try_this).strip(), self.move, self.answer.strip()
        return [stage for stage, part in zip(Stage, parts, strict=True) if part]

    @property
    def has_words(self) -> bool:
        """Whether it has any of `WORDS`. Without them it is only a scene."""
        return any(getattr(self, key).strip() for key in WORDS)

    @property
    def shown_controls(self) -> tuple[str, ...]:
        """The settings that have a control, each while it is in force."""
        if self.controls is not None:
            return self.controls
        usual = ("method", "overlap", *PARAMETERS)
        return (*usual, "classes") if len(self.scene.classes) > 1 else usual

    @property
    def shown_metrics(self) -> tuple[str, ...]:
        """The metrics that are shown: none without ground truth."""
        usual = ("counts", "precision", "recall")
        if not (self.scene.objects and self.scene.scored):
            return ()
        return usual if self.metrics is None else self.metrics


class _Placed(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    box: _Corners
    angle: Annotated[float, msgspec.Meta(ge=-360, le=360)] = 0
    name: str | None = msgspec.field(default=None, name="class")


class _SavedBox(_Placed):
    score: _Number
    tile: _Position = 0


class _SavedObject(_Placed):
    figure: str | None = None


class _SceneFile(msgspec.Struct, forbid_unknown_fields=True):
    title: str = ""
    text: str = ""
    try_this: str = ""
    question: str = ""
    answer: str = ""
    show: Show = "boxes"
    controls: tuple[str, ...] | None = None
    metrics: tuple[str, ...] | None = None
    steps: bool = False
    move: dict[str, Any] = {}
    scored: bool = True
    size: tuple[_Side, _Side] | None = None
    select: _Position | None = None
    photo: bytes | None = None
    tiles: Annotated[tuple[_Corners, ...], msgspec.Meta(max_length=MAX_TILES)] = ()
    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = Scene.classes
    boxes: Annotated[tuple[_SavedBox, ...], msgspec.Meta(max_length=MAX_BOXES)] = ()
    objects: Annotated[tuple[_SavedObject, ...], msgspec.Meta(max_length=MAX_BOXES)] = ()
    settings: dict[str, Any] = {}
    scoring: dict[str, Any] = {}


def save_lesson(path: Path, lesson: Lesson, guard: Guard = NO_INPUTS) -> None:
    """Write a lesson, with its photo, as one file."""
    parts = {key: getattr(lesson, key) for key in (*WORDS, *_SHOWN)}
    body = {key: part for key, part in parts.items() if part not in ("", None, {})}
    body["settings"] = project.settings_to_dict(lesson.settings)
    body["scoring"] = asdict(lesson.scoring)
    body |= _scene_to_dict(lesson.scene)
    if lesson.select not in range(len(lesson.scene.boxes)):  # that box has been deleted
        body.pop("select", None)
    with naming(path):
        _lesson_of(body)  # never write what cannot be opened
    project.write_document(path, "scene", body, guard)


def photo_of(pixels: Array) -> Photo:
    """Return height x width x 3 uint8 pixels as a scene's photo, compressed as JPEG."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=88)
    return _photo(file.getvalue())


def open_lesson(path: Path) -> Lesson:
    """Return the lesson in a file. Words that it lacks are empty."""
    body = project.read_document(path, "scene")
    with naming(path):
        return _lesson_of(body)


def lessons() -> list[Lesson]:
    """Return the bundled lessons, in the order of the numbers that begin their file names."""
    paths = sorted(resource("lessons").glob("[!.]*.json"))
    paths.sort(key=lambda path: path.stem.partition("-")[0].zfill(4))
    return [open_lesson(path) for path in paths]


def _lesson_of(body: dict[str, Any]) -> Lesson:
    file = msgspec.convert(body, _SceneFile)
    for key, known in (("controls", CONTROLS), ("move", CONTROLS), ("metrics", METRICS)):
        if unknown := [name for name in getattr(file, key) or () if name not in known]:
            raise InputError(f"{key}: each is one of {', '.join(known)}, not {unknown[0]!r}")
    if file.show in NEED_OBJECTS and not (file.objects and file.scored):
        raise InputError(f'show: {file.show} needs "objects" to match the boxes with')
    if file.show == "tiles" and not file.tiles:
        raise InputError('show: this drawing needs "tiles"')
    if file.select is not None and file.select >= len(file.boxes):
        raise InputError(f"select: there is no box at position {file.select}, counting from 0")
    lesson = Lesson(
        scene=_scene_of(file),
        settings=project.settings_from_dict(file.settings),
        scoring=project.scoring_from_dict(_AS_DRAWN | file.scoring),
        **{key: getattr(file, key) for key in (*WORDS, *_SHOWN)},
    )
    with naming("move"):
        lesson.changed(lesson.move)
    return lesson


def _scene_to_dict(scene: Scene) -> dict[str, Any]:
    def placed(item: SceneBox | SceneObject) -> dict[str, Any]:
        angle = {"angle": item.angle} if item.angle else {}
        return {"box": [*map(float, item.box)], **angle, "class": scene.classes[item.label]}

    boxes = [placed(det) | {"score": float(det.score)} for det in scene.boxes]
    objects = [placed(gt) | {"figure": gt.silhouette} for gt in scene.objects]
    body: dict[str, Any] = {"size": scene.size, "classes": scene.classes, "boxes": boxes}
    body |= {"objects": objects} | ({} if scene.scored else {"scored": False})
    if scene.tiles:
        body["tiles"] = scene.tiles
        body["boxes"] = [box | {"tile": scene.boxes[k].tile} for k, box in enumerate(boxes)]
    return body | ({"photo": base64.b64encode(scene.photo.file).decode()} if scene.photo else {})


def _scene_of(file: _SceneFile) -> Scene:
    labels: dict[str | None, int] = {name: label for label, name in enumerate(file.classes)}
    if twice := [name for label, name in enumerate(file.classes) if labels[name] != label]:
        raise InputError(f"classes: {twice[0]!r} is given twice")
    for key in ("tiles", "boxes", "objects"):
        for position, item in enumerate(getattr(file, key)):
            if fault := _fault_of(item, file):
                raise InputError(f"{key}[{position}]: {fault}")
    boxes = (SceneBox(b.box, b.score, labels.get(b.name, 0), b.tile, b.angle) for b in file.boxes)
    objects = (SceneObject(o.box, labels.get(o.name, 0), o.figure, o.angle) for o in file.objects)
    photo = None if file.photo is None else _photo(file.photo)
    if photo and file.size not in (None, photo.size):
        raise InputError("size: the photo is {} x {}, so the scene must be too".format(*photo.size))
    size = photo.size if photo else file.size or Scene.size
    return Scene(size, file.classes, tuple(boxes), tuple(objects), photo, file.tiles, file.scored)


def _fault_of(item: Box | _Placed, file: _SceneFile) -> str | None:
    """Return what is wrong with a tile, a box or an object, if anything."""
    x1, y1, x2, y2 = item.box if isinstance(item, _Placed) else item
    if x2 < x1 or y2 < y1:
        return "a box is left, top, right, bottom, but this one is reversed"
    if isinstance(item, _SavedBox) and item.tile >= max(len(file.tiles), 1):
        return f"there is no tile at position {item.tile}, counting from 0"
    if isinstance(item, _SavedObject) and item.figure not in (None, *SILHOUETTES):
        return f"figure is one of {', '.join(SILHOUETTES)}, not {item.figure!r}"
    names = (None, *file.classes) if len(file.classes) == 1 else file.classes
    if isinstance(item, _Placed) and item.name not in names:
        return f'"class" must be one of the scene\'s: {", ".join(file.classes)}'
    return None


def _photo(file: bytes) -> Photo:
    if len(file) > MAX_PHOTO_BYTES:
        raise InputError(f"photo: larger than the limit of {MAX_PHOTO_BYTES >> 20} MB")
    return Photo(file, decode_image(file, "photo", MAX_PHOTO_PIXELS))
