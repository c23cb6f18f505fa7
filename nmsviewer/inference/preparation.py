"""How an image becomes a model's input, and the trial that finds out which way a model wants."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, product
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from nmsviewer.heads.letterbox import COLOURS, VALUES, Preprocessing
from nmsviewer.inference.detector import Prediction, library
from nmsviewer.inference.tiling import Tiling
from nmsviewer.io.common.files import is_image, sample_source
from nmsviewer.io.common.images import list_images, open_image, read_image
from nmsviewer.model import Advice, AmbiguousInput, Array, ImageInfo, InputError, Settings
from nmsviewer.model.geometry import Size, box_iou
from nmsviewer.model.text import pluralize
from nmsviewer.runtime import task
from nmsviewer.suppression import suppress as run_nms

_Predict = Callable[[Array, Preprocessing], Prediction]

_PADDING = 114
_MOST_TRIED = 24
"""How many of the user's images a trial can take. It ends as soon as one way is left."""

_ONE_BOX_AN_OBJECT = Settings(score=0.05, classes="agnostic", max_det=100)
_SAME_OBJECT = 0.6
_FIRST_ROUND = 3
_LEAST_FOUND = 0.25
"""As much as one box with a score of 0.5. Less than this is no evidence."""
_LEAST_STEADY, _NOISE = 0.4, 0.3
"""A YOLO confirms about 0.9 of what it claims, a DETR in a crowd 0.5, and noise 0.2."""
_STANDARD_ERRORS = 2.3


def read_pixels(info: ImageInfo) -> Array:
    """Return an image upright, as RGB uint8.

    Unlike on screen, 16 bits keep their high byte, and transparency is dropped.
    """
    if info.pixels is None and info.path and is_image(info.path.name):
        with open_image(info.path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I;16"):
                return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
            if image.mode not in ("I", "F"):  # OpenCV has no 8-bit reading of these
                opaque = image.convert("RGBA") if image.mode == "P" else image
                return np.asarray(opaque if opaque.mode == "RGB" else opaque.convert("RGB"))
    pixels = read_image(info)
    assert pixels is not None
    return pixels


def network_input(pixels: Array, how: Preprocessing, size: Size, channels: int = 3) -> Array:
    """Return an image as a network's input: 1 x channels x height x width, float32."""
    box = how.letterbox((pixels.shape[1], pixels.shape[0]), size)
    (left, top), (width, height) = box.corner, box.size
    if channels == 1:
        pixels = np.asarray(Image.fromarray(pixels).convert("L"))[..., None]
    if how.antialias and channels == 3:
        scaled = np.asarray(Image.fromarray(pixels).resize(box.size, Image.Resampling.BILINEAR))
    else:
        cv2 = library("cv2", "Resizing a model's input needs OpenCV", "opencv-python-headless")
        scaled = cv2.resize(pixels, box.size).reshape(height, width, channels)
    planes = np.full((channels, size[1], size[0]), _PADDING, np.uint8)
    ordered = scaled[..., ::-1] if how.bgr else scaled
    planes[:, top : top + height, left : left + width] = ordered.transpose(2, 0, 1)
    by_colour = np.array([how.mean, how.std], np.float32)[:, :channels, None, None]
    mean, std = by_colour[:, ::-1] if how.bgr else by_colour
    batch: Array = planes[None] - mean
    batch /= std
    return batch


def describe_input(how: Preprocessing, channels: int = 3) -> str:
    """Return in words what `network_input` does to an image."""
    colours = "grey" if channels == 1 else "BGR" if how.bgr else "RGB"
    if any(how.mean) or len(set(how.std)) > 1:
        parts = (part[:channels][:: -1 if how.bgr else 1] for part in (how.mean, how.std))
        mean, std = (", ".join(f"{value:g}" for value in part) for part in parts)
        values = f"from 0 to 255, less a mean of {mean} and divided by {std}"
    else:
        values = f"from 0 to {255 / how.std[0]:g}"
    if how.fit == "stretch":
        return f"{colours} {values}, stretched to fit"
    place = "centred" if how.fit == "centre" else "at the top left"
    return f"{colours} {values}, resized to fit, {place} on a grey of {_PADDING} in 255"


@dataclass(eq=False)
class _Way:
    """One way to prepare images, and for each image tried, the sum of its squared scores."""

    how: Preprocessing
    claimed: list[float] = field(default_factory=list)
    confirmed: list[float] = field(default_factory=list)
    """The same, of the boxes that the mirrored image has too."""

    @property
    def found(self) -> float:
        return sum(self.confirmed)

    @property
    def steadiness(self) -> float:
        """The share of what the model claims that is confirmed."""
        return self.found / (sum(self.claimed) or 1)

    @property
    def works(self) -> bool:
        return self.found >= _LEAST_FOUND and self.steadiness >= _LEAST_STEADY

    def beats(self, other: "_Way") -> bool:
        """Return whether this is far steadier, or is as steady and finds more than luck would."""
        if not self.works:
            return False
        if other.found >= _LEAST_FOUND and self.steadiness < 0.8 * other.steadiness:
            return False
        gains = np.subtract(self.confirmed, other.confirmed)
        return bool(
            other.steadiness < min(self.steadiness / 2, _NOISE)
            or self.found > 3 * other.found + 2 * _LEAST_FOUND
            or gains.sum() > _STANDARD_ERRORS * np.linalg.norm(gains)
        )


def trial_images(images: Sequence[ImageInfo], tiling: Tiling | None = None) -> Iterator[Array]:
    """Yield images from all over a set, or their middle tiles if the model will see tiles."""
    picks = np.random.default_rng(0).permutation(len(images))[:_MOST_TRIED]
    for pick in picks:
        with suppress(InputError):  # the run itself reports an image that cannot be read
            pixels = read_pixels(images[pick])
            if tiling:
                tiles = tiling.tiles((pixels.shape[1], pixels.shape[0]))
                x1, y1, x2, y2 = tiles[(len(tiles) - 1) // 2]
                pixels = pixels[y1:y2, x1:x2]
            yield pixels


def sample_photos() -> Iterator[Array]:
    """Yield the photos of the bundled sample."""
    return map(read_pixels, list_images(sample_source().images or Path()))


def usual_ways(usual: Preprocessing, given: str) -> list[Preprocessing]:
    """Return each colour order and range of values that the user's words allow, `usual` first.

    The placement stays: the boxes are put back rightly from any.
    """
    others = (usual.with_words(" ".join(words)) for words in product(COLOURS, VALUES))
    return list(dict.fromkeys(way.with_words(given) for way in (usual, *others)))


def best_way(
    predict: _Predict, ways: list[Preprocessing], images: Iterable[Array]
) -> tuple[Preprocessing, str]:
    """Return the way that clearly finds most, and why it was chosen; or raise a question.

    Confidence alone would mislead: given 0 to 255, a YOLOv8 that wants 0 to 1 is sure of dozens of
    false boxes. So a box counts only if the model finds it again in the mirrored image.

    The first of `ways` is that of the model's family, and needs only a narrow lead. Where `images`
    leave several ways open, the trial goes on with the photos of the bundled sample.
    """
    left = [_Way(how) for how in ways]
    usual = left[0]
    rest = iter(images)
    # One image is too little to go by, so the first round has several.
    for turn in chain([[*islice(rest, _FIRST_ROUND)]], zip(chain(rest, sample_photos()))):
        task.report("Trying ways to prepare the images", 0, 0)
        for pixels, way in product(turn, left):
            task.current().check()
            _try(way, predict, pixels, must_run=way is usual)
        # Ways that give the very same scores cannot be told apart, as the colours of a grey image.
        alike = {tuple(way.claimed) if any(way.claimed) else way: way for way in left[::-1]}
        if len(alike) == 1 and len(left) == len(ways):
            return usual.how, "which is usual for this head: every way gives the same scores"
        left = [way for way in left if way in alike.values()]
        left = [way for way in left if not any(other.beats(way) for other in left)] or left
        if len(left) == 1:
            tried = pluralize(len(left[0].claimed), "image")
            return left[0].how, f"the clear winner of {len(ways)} ways, on {tried}"
    left.sort(key=lambda way: (not way.works, -way.found))
    if left[0] is usual and usual.works:
        return usual.how, f'which is usual for this head, and just beat "{left[1].how.words}"'
    if not any(any(way.claimed) for way in left):
        return usual.how, "which is usual for this head: no way finds anything in the images tried"
    raise AmbiguousInput(
        "the model does not say how its images are prepared, and no way is clearly the best",
        code="ambiguous_preparation",
        advice=Advice.one_of("prepare", [way.how.words for way in left]),
    )


def _try(way: _Way, predict: _Predict, pixels: Array, *, must_run: bool) -> None:
    """Add one image's sums to a way."""
    try:
        (boxes, scores), (mirrored, their_scores) = (
            _objects(predict(view, way.how))
            for view in (pixels, np.ascontiguousarray(pixels[:, ::-1]))
        )
    except InputError:  # a wrong input can drive the output out of its range
        if must_run:
            raise
        boxes = mirrored = np.zeros((0, 4))
        scores = their_scores = np.zeros(0)
    mirrored[:, [0, 2]] = pixels.shape[1] - mirrored[:, [2, 0]]
    again = ((box_iou(boxes, mirrored) > _SAME_OBJECT) * their_scores).max(axis=1, initial=0)
    way.claimed.append(float(scores @ scores))
    way.confirmed.append(float(scores @ again))


def _objects(prediction: Prediction) -> tuple[Array, Array]:
    """Return an upright box and a score for each object in a prediction."""
    kept = run_nms(*prediction.usable(), _ONE_BOX_AN_OBJECT)
    return np.array(kept.boxes), kept.scores
