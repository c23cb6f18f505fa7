"""An image, ready to be drawn quickly at any zoom."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QTransform

from nmsviewer.gui.render.viewport import Projection
from nmsviewer.io import image_size_of, read_image
from nmsviewer.model import Dataset, ImageInfo, InputError
from nmsviewer.present.looks import BLANK, Theme

# Bright images are darkened towards this mean, by at most this share.
_TARGET_BRIGHTNESS, _MOST_DIMMING = 0.45, 0.22
_LUMA = np.array([0.3, 0.59, 0.11]) / 255
_SMALLEST_LEVEL = 512
_SHOW_PIXELS_FROM = 6
_STRAY = 100


@dataclass(frozen=True, eq=False)
class Background:
    """What lies behind the boxes: an image at several sizes, or a plain `extent` without one."""

    info: ImageInfo | None
    """None for a scene, whose ground fills the view and follows the theme."""
    extent: QRectF
    levels: tuple[QImage, ...] = ()
    """Each is half the size of the one before."""
    problem: str = ""
    dimming: float = 0.0

    def render(self, view: Projection, ratio: float, theme: Theme, dimmed: bool = True) -> QImage:
        """Return the part that is in view, at `ratio` device pixels to the point."""
        size = round(view.width * ratio), round(view.height * ratio)
        image = QImage(*size, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(ratio)
        if self.info is None:
            image.fill(QColor(theme.field if theme.light else BLANK))
            return image
        image.fill(QColor(theme.canvas))
        target = view.rect(self.extent)
        visible = target & QRectF(0, 0, view.width, view.height)
        with QPainter(image) as painter:
            if not self.levels:
                painter.fillRect(visible, QColor(BLANK))
                return image
            sharp = [level for level in self.levels if level.width() >= target.width() * ratio]
            level = sharp[-1] if sharp else self.levels[0]
            across, down = level.width() / target.width(), level.height() / target.height()
            in_target = visible.translated(-target.topLeft())
            source = QTransform.fromScale(across, down).mapRect(in_target)
            smooth = view.scale < _SHOW_PIXELS_FROM
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
            painter.drawImage(visible, level, source)
            if dimmed:
                painter.fillRect(visible, QColor.fromRgbF(0, 0, 0, self.dimming))
        return image


def load_background(dataset: Dataset) -> Background:
    """Return the background of a one-image dataset: plain, if the image cannot be read."""
    info = dataset.images[0]
    try:
        pixels = read_image(info)
    except InputError as error:
        return Background(info, _extent(dataset, info.size), problem=error.cause)
    if pixels is None:
        return Background(info, _extent(dataset, image_size_of(info)))
    height, width = pixels.shape[:2]
    pixels = np.ascontiguousarray(pixels)
    borrowed = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
    levels = [borrowed.convertToFormat(QImage.Format.Format_RGB32)]
    while min(levels[-1].width(), levels[-1].height()) > _SMALLEST_LEVEL:
        half = levels[-1].width() // 2
        levels.append(levels[-1].scaledToWidth(half, Qt.TransformationMode.SmoothTransformation))
    brightness = float(pixels[:: height // 64 + 1, :: width // 64 + 1].mean(axis=(0, 1)) @ _LUMA)
    dimming = min(1 - _TARGET_BRIGHTNESS / max(brightness, _TARGET_BRIGHTNESS), _MOST_DIMMING)
    return Background(info, QRectF(0, 0, width, height), tuple(levels), dimming=dimming)


def _extent(dataset: Dataset, size: tuple[int, int] | None) -> QRectF:
    if size:
        return QRectF(0, 0, *size)
    boxes = [dataset.candidates.boxes, *([dataset.truth.boxes] if dataset.truth else [])]
    corners = np.concatenate(boxes, dtype=float).reshape(-1, 2)
    if not len(corners):
        return QRectF(0, 0, 640, 480)
    distances = np.abs(corners - np.median(corners, axis=0)).max(axis=1)
    # One stray box must not shrink all the others to a dot.
    corners = corners[distances <= _STRAY * np.quantile(distances, 0.9, method="lower")]
    low, size_of_boxes = corners.min(axis=0), np.ptp(corners, axis=0)
    margin = 0.05 * size_of_boxes.max() or 1.0
    return QRectF(*(low - margin), *(size_of_boxes + 2 * margin))
