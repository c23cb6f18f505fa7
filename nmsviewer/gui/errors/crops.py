"""Crops of the images: cut on a worker, cached up to a limit, and drawn with their boxes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from PIL import Image
from PySide6.QtCore import QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPolygonF

from nmsviewer.gui.errors.items import Outline
from nmsviewer.gui.render.figure import paint_figure, path_of, polygon_of
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.theme import faded
from nmsviewer.io.common.images import read_reduced
from nmsviewer.model import ImageInfo, InputError
from nmsviewer.present.figure import Figure, Rect, cut_region, kept_within, polygon, region_around
from nmsviewer.present.looks import BLANK, HALO_OPACITY, Look

_LEAST_SIDE = 28
"""Fewer pixels than this show nothing that can be recognised."""


class CropRequest(NamedTuple):
    """A crop of `width` x `height` device pixels that holds the box `bounds`, x1 y1 x2 y2."""

    info: ImageInfo
    bounds: tuple[float, ...]
    width: int
    height: int

    def region(self, least_height: float = 0) -> Rect:
        """Return a region of the crop's shape, around the bounds."""
        return region_around(Rect(*self.bounds), self.width / self.height, least_height)


@dataclass(frozen=True, eq=False)
class Crop:
    """A `region` of an image, and its `pixels` unless the image cannot be read."""

    region: Rect
    pixels: QImage | None = None
    problem: str = ""

    def size_in_bytes(self) -> int:
        """Return about how much memory the crop takes."""
        return 1000 if self.pixels is None else self.pixels.sizeInBytes()


class CropLoader(QObject):
    """Cuts the crops that are wanted, and keeps those last used, up to `megabytes`."""

    loaded = Signal()

    def __init__(self, parent: QObject, state: State, megabytes: int) -> None:
        super().__init__(parent)
        self._worker = Worker(self, state, grace_ms=60)
        self._cache = LRUCache[CropRequest, Crop](megabytes * 10**6, Crop.size_in_bytes)
        self._pending: set[CropRequest] = set()
        state.watch(lambda _: self._clear(), "loaded")

    def get(self, request: CropRequest) -> Crop | None:
        """Return a crop, or None if it is not yet cut."""
        if request.info.path is None and request.info.pixels is None:
            return Crop(request.region())
        return self._cache.get(request)

    def want(self, requests: Iterable[CropRequest]) -> None:
        """Start to cut these crops, in this order, and give up any that were wanted before."""
        missing = [request for request in requests if self.get(request) is None]
        if not self._pending.issuperset(missing):
            self._pending = set(missing)
            self._worker.submit(partial(self._cut_by_image, missing), self._store)

    def _cut_by_image(self, requests: list[CropRequest]) -> Iterator[dict[CropRequest, Crop]]:
        by_image = defaultdict(list)
        for request in requests:
            if request not in self._cache:  # the job before may have got to it meanwhile
                by_image[request.info].append(request)
        # A video decodes far faster forwards.
        for info, wanted in sorted(by_image.items(), key=lambda item: item[0].frame or 0):
            yield dict(zip(wanted, cut_crops(info, wanted), strict=True))

    def _store(self, crops: dict[CropRequest, Crop]) -> None:
        self._pending -= crops.keys()
        self._cache.update(crops)
        self.loaded.emit()

    def _clear(self) -> None:
        self._worker.drop()
        self._cache.clear()
        self._pending.clear()


def cut_crops(info: ImageInfo, requests: Sequence[CropRequest]) -> list[Crop]:
    """Return crops of one image, which is decoded once, and no larger than they need."""
    try:
        pixels, size = read_reduced(info, min(one.region().width / one.width for one in requests))
    except InputError as error:
        return [Crop(one.region(), problem=error.cause) for one in requests]
    image, crops = Image.fromarray(pixels), []
    for one in requests:
        region = kept_within(one.region(_LEAST_SIDE), Rect(*one.bounds), size)
        data = cut_region(image, size, region, (one.width, one.height)).tobytes()
        borrowed = QImage(data, one.width, one.height, 3 * one.width, QImage.Format.Format_RGB888)
        crops.append(Crop(region, borrowed.convertToFormat(QImage.Format.Format_RGB32)))
    return crops


_RADIUS = 5
_SHADE = 0.3
"""How much darker a crop is outside its boxes."""


def draw_crop(
    painter: QPainter, place: QRectF, outlines: Sequence[Outline], crop: Crop | None
) -> None:
    """Draw a crop and its boxes, the first on top. Without a crop, draw the place for one."""
    rounded = QPainterPath()
    rounded.addRoundedRect(place, _RADIUS, _RADIUS)
    painter.save()
    painter.setRenderHints(
        QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
    )
    if crop is None:
        painter.fillPath(rounded, faded(BLANK, 0.3))
        painter.restore()
        return
    painter.setClipPath(rounded, Qt.ClipOperation.IntersectClip)
    origin, scale = crop.region[:2], place.width() / crop.region.width
    corners = [(one.corners - origin) * scale + (place.x(), place.y()) for one in outlines]
    boxes = [*map(polygon_of, corners)]
    if crop.pixels is None:
        painter.fillRect(place, QColor(BLANK))
    else:
        painter.drawImage(place, crop.pixels)
        rotated = any(len(np.unique(one.corners[:, 0])) > 2 for one in outlines)
        lit = (
            reduce(QPolygonF.united, boxes)
            if rotated
            else polygon_of(polygon(Rect.around(corners)))
        )
        painter.fillPath(rounded - path_of(lit), faded("black", _SHADE))
    for box, outline in reversed([*zip(boxes, outlines, strict=True)]):
        draw_box(painter, box, outline.look)
    painter.restore()


def draw_box(painter: QPainter, box: QPolygonF, look: Look) -> None:
    """Draw an outline that shows on any ground."""
    figure, corners = Figure(), [(point.x(), point.y()) for point in box.toList()]
    figure.box_on_photo(corners, look.value._replace(width=0.6 + 0.6 * look.value.width))
    paint_figure(painter, figure)


def draw_badge(painter: QPainter, place: QRectF, text: str, colour: str, *, top: bool) -> None:
    """Draw a word on a pill, in the top or bottom left corner of a crop."""
    metrics = painter.fontMetrics()
    pill = QRectF(0, 0, metrics.horizontalAdvance(text) + 12, metrics.height() + 2)
    y = place.top() + 4 if top else place.bottom() - 4 - pill.height()
    pill.moveTopLeft(QPointF(place.left() + 4, y))
    painter.setPen(faded("black", HALO_OPACITY))
    painter.setBrush(QColor(colour))
    painter.drawRoundedRect(pill, pill.height() / 2, pill.height() / 2)
    painter.setPen(QColor("black"))
    painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, text)


def draw_line(
    painter: QPainter, place: QRectF, text: str, colour: str, *, cut_end: bool = False
) -> None:
    """Draw a line of text at the top of `place`. To fit, it loses its middle, or else its end."""
    cut = Qt.TextElideMode.ElideRight if cut_end else Qt.TextElideMode.ElideMiddle
    painter.setPen(QColor(colour))
    painter.drawText(place, painter.fontMetrics().elidedText(text, cut, int(place.width())))
