"""Zoom and pan, and the image behind the boxes at any zoom."""

import math
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QObject, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QTransform

from nmsviewer.gui.render.shapes import has_corners, upright
from nmsviewer.io import image_size_of, read_image
from nmsviewer.model import Array, Dataset, ImageInfo, InputError
from nmsviewer.model.geometry import upright_corners
from nmsviewer.present.looks import BLANK, Theme

OFF_SCREEN = 8
"""Shapes are cut this far outside a view, since dashes far off it take long to lay out."""
_MARGIN = 8
_ZOOM_RANGE = (0.25, 2000.0)


@dataclass(frozen=True)
class Projection:
    """Maps image pixels to a view of width x height: screen = image x scale + (dx, dy)."""

    scale: float
    dx: float
    dy: float
    width: int
    height: int

    @property
    def bounds(self) -> QRect:
        return QRect(0, 0, self.width, self.height)

    def boxes(self, boxes: Array) -> Array:
        """Return xyxy boxes, or the hulls of rotated ones, in screen pixels, shape (N, 4)."""
        shift = (self.dx, self.dy, self.dx, self.dy)
        screen: Array = upright(np.asarray(boxes, np.float64)) * self.scale + shift
        return screen

    def rects(self, boxes: Array, margin: int = OFF_SCREEN) -> list[QRect]:
        """Like `boxes`, but as whole rectangles that end at most `margin` outside the view."""
        most = [self.width + margin, self.height + margin] * 2
        corners = np.clip(self.boxes(boxes), -margin, most).round().astype(int)
        return [QRect(x1, y1, x2 - x1, y2 - y1) for x1, y1, x2, y2 in corners.tolist()]

    def shows(self, boxes: Array, smallest: float = 0) -> Array:
        """Return which boxes reach into the view, and are `smallest` screen pixels wide or more."""
        left, top, right, bottom = self.boxes(boxes).T
        inside = (right >= 0) & (bottom >= 0) & (left <= self.width) & (top <= self.height)
        visible: Array = inside & (right - left >= smallest)
        return visible

    def points(self, points: Array) -> Array:
        """Return points, ... x 2, in screen pixels."""
        screen: Array = points * self.scale + np.array([self.dx, self.dy])
        return screen

    def corners(self, boxes: Array) -> Array:
        """Return the four corners of upright or rotated boxes, in screen pixels."""
        return self.points(boxes if has_corners(boxes) else upright_corners(boxes))

    def rect(self, rect: QRectF) -> QRectF:
        """Return a rectangle in screen pixels."""
        corner = rect.topLeft() * self.scale + QPointF(self.dx, self.dy)
        return QRectF(corner, rect.size() * self.scale)

    def shrunk(self, factor: float) -> "Projection":
        """Return the same view, for a painter that magnifies by `factor`."""
        width, height = math.ceil(self.width / factor), math.ceil(self.height / factor)
        return Projection(self.scale / factor, self.dx / factor, self.dy / factor, width, height)

    def to_image(self, point: QPointF) -> QPointF:
        """Return a point of the screen in image pixels."""
        return (point - QPointF(self.dx, self.dy)) / self.scale


class Viewport(QObject):
    """A centre and a zoom. Zoom 1 fits the image, so canvases of any size can share them."""

    changed = Signal()

    def __init__(self, parent: QObject | None) -> None:
        super().__init__(parent)
        self.extent = QRectF(0, 0, 1, 1)
        self.centre = self.extent.center()
        self.zoom = 1.0

    def projection(self, size: QSize) -> Projection:
        """Return the projection for a view of this size."""
        scale = self._fitting_scale(self.extent, size) * self.zoom
        dx = size.width() / 2 - self.centre.x() * scale
        dy = size.height() / 2 - self.centre.y() * scale
        return Projection(scale, dx, dy, size.width(), size.height())

    def fit(self, extent: QRectF | None = None) -> None:
        """Show the whole image, or a new `extent`."""
        self.extent = extent or self.extent
        self._move(self.extent.center(), 1.0)

    def pan(self, pixels: QPointF, size: QSize) -> None:
        """Move the image by screen pixels, in a view of this size."""
        self._move(self.centre - pixels / self.projection(size).scale, self.zoom)

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        """Zoom, keeping the image point `about` where it is."""
        about = self.centre if about is None else about
        zoom = float(np.clip(self.zoom * factor, *_ZOOM_RANGE))
        self._move(about + (self.centre - about) * (self.zoom / zoom), zoom)

    def reveal(self, box: Array, size: QSize) -> None:
        """Zoom until the box takes about half of the view."""
        rect = QRectF(QPointF(*map(float, box[:2])), QPointF(*map(float, box[2:])))
        zoom = self._fitting_scale(rect, size) / self._fitting_scale(self.extent, size) / 2
        if zoom <= 1:
            self.fit()
        else:
            self._move(rect.center(), min(zoom, _ZOOM_RANGE[1]))

    def keep_in_view(self, box: Array, size: QSize) -> None:
        """If zoomed in, pan as little as keeps the box's centre in the middle third of the view."""
        if self.zoom > 1:
            reach = np.array([size.width(), size.height()]) / self.projection(size).scale / 6
            middle = (box[:2] + box[2:]) / 2
            centre = np.clip([self.centre.x(), self.centre.y()], middle - reach, middle + reach)
            self._move(QPointF(*centre.tolist()), self.zoom)

    def _move(self, centre: QPointF, zoom: float) -> None:
        reach = self.extent  # the image cannot be panned out of sight
        x = min(max(centre.x(), reach.left()), reach.right())
        y = min(max(centre.y(), reach.top()), reach.bottom())
        self.centre, self.zoom = QPointF(x, y), zoom
        self.changed.emit()

    @staticmethod
    def _fitting_scale(rect: QRectF, size: QSize) -> float:
        width, height = (max(side - 2 * _MARGIN, 1) for side in (size.width(), size.height()))
        return min(width / max(rect.width(), 1e-9), height / max(rect.height(), 1e-9))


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
    """The image at full size, and then again and again at half the size."""
    problem: str = ""
    brightness: float = 0.0

    def render(self, view: Projection, ratio: float, theme: Theme, dimming: float = 0) -> QImage:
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
            if dimming:  # the brighter the image, the more
                veil = dimming * min(0.25 + 1.3 * self.brightness, 1)
                painter.fillRect(visible, QColor.fromRgbF(0.05, 0.06, 0.08, veil))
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
    return Background(info, QRectF(0, 0, width, height), tuple(levels), brightness=brightness)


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
