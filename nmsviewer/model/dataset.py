"""A dataset: images, with their candidates and ground truth as tables of boxes.

Labels here are positions in `Classes`, so they index arrays directly. Users only see class ids.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np

from nmsviewer.model.arrays import Array
from nmsviewer.model.boxes import Candidates, Truth
from nmsviewer.model.classes import Classes
from nmsviewer.model.messages import InputError, Notice
from nmsviewer.model.source import Edits, Source, Where
from nmsviewer.model.text import pluralize


@dataclass(frozen=True, eq=False)
class ImageInfo:
    """An image's name, id and file. Its pixels are read only when they are shown."""

    name: str
    id: int | str
    """The `image_id` in COCO files."""
    path: Path | None = None
    size: tuple[int, int] | None = None
    """Width and height, where they are known without opening the file."""
    pixels: Array | None = None
    """Height x width x 3 uint8, for an image that has no file."""
    frame: int | None = None
    """The image's number in the video at `path`, counting from 1, or in a MOT sequence."""
    tiles: Array | None = None
    """T x 4, as x1 y1 x2 y2, if the detector ran on tiles of it."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """The plain fields of its COCO record, and its row in the user's table of tags."""


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What is known of the model that made some candidates: `detect` saves it in each file."""

    preset: str | None = None
    """The key in `PRESETS` of the settings that the model's framework runs by default."""
    head: str | None = None
    """The layout of the network's output, such as "yolov8"."""
    input_size: tuple[int, int] | None = None
    """The network's width and height."""
    nms_free: bool = False
    """The model is trained to give one box for each object, as DETR is."""
    tiling: tuple[int, float] | None = None
    """The side of the tiles in pixels, and the share by which they overlap."""


class Latency(NamedTuple):
    """How long a model took for one image, without NMS, as `detect` measured it."""

    images: int
    """How many images were timed."""
    milliseconds: float
    device: str | None

    def __str__(self) -> str:
        return f"{self.milliseconds:,.1f} ms an image{f' on {self.device}' if self.device else ''}"


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Images with their candidates and, optionally, ground truth. One image is a dataset too."""

    images: tuple[ImageInfo, ...]
    """The images by ascending id, which is how COCO ranks equal scores across images."""
    classes: Classes
    candidates: Candidates
    truth: Truth | None = None
    notices: tuple[Notice, ...] = ()
    source: Source | None = None
    origin: Origin | None = None
    latency: Latency | None = None
    already_suppressed: bool = False
    """The candidates are finished detections: they have had their NMS."""
    unlabelled: tuple[str, ...] = ()
    """The names of the images that were left out because the truth does not cover them."""
    not_run: tuple[str, ...] = ()
    """The names of the labelled images that were left out because the model did not see them."""
    frame_rate: float | None = None
    """The frames in a second, if the images are those of a video."""
    where: Where = ()
    whole: "Dataset | None" = None
    """All the images that were loaded, if these are those that meet `where`."""
    edits: Edits = ()
    unedited: "Dataset | None" = None
    """The dataset as it was loaded, if this one has `edits`."""

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        parts = [pluralize(len(self), "image"), pluralize(len(self.candidates), "candidate")]
        ignored = 0 if self.truth is None else int(self.truth.ignored.sum())
        parts += [
            "no truth" if self.truth is None else pluralize(len(self.truth) - ignored, "object")
        ]
        parts += [f"{ignored:,} more ignored"] if ignored else []
        return f"<Dataset: {', '.join(parts)}>"

    @property
    def unfiltered(self) -> "Dataset":
        """All the images that were loaded, whatever `where` has chosen."""
        return self if self.whole is None else self.whole

    @property
    def matches_polygons(self) -> bool:
        """Whether both sides are rotated. Otherwise they are matched by their upright boxes."""
        return self.truth is not None and self.truth.is_rotated and self.candidates.is_rotated

    @property
    def image_sizes(self) -> Array:
        """Width and height as float64 (images, 2); infinite where they are not known."""
        return np.array([i.size or (np.inf, np.inf) for i in self.images], float).reshape(-1, 2)

    def part(self, first: int, end: int) -> Self:
        """Return the images `first:end` as a dataset that shares this one's arrays."""
        if (first, end) == (0, len(self)):
            return self
        return replace(
            self,
            images=self.images[first:end],
            candidates=self.candidates.part(first, end),
            truth=None if self.truth is None else self.truth.part(first, end),
        )

    def take(self, images: Array) -> Self:
        """Return the images at these positions, which ascend, as a dataset."""
        return replace(
            self,
            images=tuple(self.images[index] for index in images.tolist()),
            candidates=self.candidates.of_images(images),
            truth=None if self.truth is None else self.truth.of_images(images),
        )

    def image(self, index: int) -> Self:
        """Return one image as a dataset."""
        return self.part(index, index + 1)

    def scoring_one_class(self, label: int) -> Self:
        """Return the dataset with every other class ignored. Their boxes still take part in NMS."""
        truth, ignored = self.require_truth(), self.candidates.labels != label
        if self.candidates.ignore_if_unmatched is not None:
            ignored |= self.candidates.ignore_if_unmatched
        return replace(
            self,
            truth=replace(truth, difficult=truth.difficult | (truth.labels != label)),
            candidates=replace(self.candidates, ignore_if_unmatched=ignored),
        )

    def require_truth(self) -> Truth:
        """Return the ground truth, or raise an `InputError` if there is none."""
        if self.truth is None:
            raise InputError("There is no ground truth to match the boxes with", code="no_truth")
        return self.truth


@dataclass(frozen=True, eq=False)
class Frames:
    """Each image's sequence and frame number. An image that is no frame is a sequence alone."""

    sequence: Array
    """Ascending from 0."""
    number: Array

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Return the frames of a dataset. Those of one sequence are named with one folder."""
        folders = np.array([info.name.rpartition("/")[0] for info in dataset.images], object)
        number = np.array([-1 if i.frame is None else i.frame for i in dataset.images], np.int64)
        goes_on = (folders[1:] == folders[:-1]) & (number[:-1] >= 0) & (np.diff(number) > 0)
        return cls(np.cumsum(np.append(False, ~goes_on)), number)

    def follows(self, steps: int = 1) -> Array:
        """Return, for each image, whether the one `steps` before is so many frames earlier."""
        follows = np.zeros(len(self.number), bool)
        same = self.sequence[steps:] == self.sequence[:-steps]
        follows[steps:] = same & (self.number[steps:] - self.number[:-steps] == steps)
        return follows


def first_with_boxes(dataset: Dataset) -> int:
    """Return the first image with candidates or, if none has any, with objects; or else 0."""
    boxes = dataset.candidates if len(dataset.candidates) else dataset.truth or dataset.candidates
    return int(np.argmax(np.diff(boxes.offsets) > 0))


def has_frames(dataset: Dataset) -> bool:
    """Return whether a dataset holds frames of a video or a sequence, and more than one image."""
    return len(dataset) > 1 and any(info.frame is not None for info in dataset.images)


class Mark(NamedTuple):
    """A note of a wrong or missing label, as older projects hold them until they are applied."""

    image: str
    """The image's name."""
    kind: Literal["wrong_label", "unlabelled"]
    class_name: str
    box: tuple[float, float, float, float]
    """x1 y1 x2 y2, in pixels."""
