"""A drawing or a plot, as the bytes of a PNG or SVG file."""

from collections.abc import Callable

from PySide6.QtCore import QBuffer, QCoreApplication, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QGuiApplication, QImage, QImageWriter, QPainter
from PySide6.QtSvg import QSvgGenerator

from nmsviewer.gui.widgets.plot import METRIC_TITLES, HeatMap, Plot
from nmsviewer.model import Array, Settings
from nmsviewer.present.figure import xml_safe
from nmsviewer.present.looks import THEMES
from nmsviewer.tuning.objective import Star
from nmsviewer.tuning.sweep import Sweep

_SHARPNESS = 2
# A heat map is an image with a pixel for each cell, which browsers would blur.
_UNSMOOTHED = b' image-rendering="optimizeSpeed"'
_IN_BROWSERS_TOO = b' style="image-rendering:pixelated"'


Paint = Callable[[QPainter], None]


def rasterise(size: QSizeF, ratio: float, paint: Paint) -> QImage:
    """Return what `paint` draws in an area of `size`, at `ratio` pixels to the point."""
    image = QImage((size * ratio).toSize(), QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(ratio)
    with QPainter(image) as painter:
        paint(painter)
    image.setDevicePixelRatio(1)
    return image


def encode(
    title: str, size: QSizeF, ratio: float, paint: Paint, suffix: str, *, clips: bool = False
) -> bytes:
    """Like `rasterise`, but return an SVG file if `suffix` says so, or else a PNG file.

    An SVG follows the painter's clips only if it `clips`, and then cannot nest one in another.
    """
    if suffix.lower() != ".svg":
        return png(rasterise(size, ratio, paint))
    versions = QSvgGenerator.SvgVersion
    buffer, svg = QBuffer(), QSvgGenerator(versions.Svg11 if clips else versions.SvgTiny12)
    svg.setOutputDevice(buffer)
    svg.setSize((size * ratio).toSize())
    svg.setViewBox(QRectF(QPointF(), size))
    svg.setResolution(round(QGuiApplication.primaryScreen().logicalDotsPerInchX()))
    svg.setTitle(title)
    svg.setDescription("")
    with QPainter(svg) as painter:
        paint(painter)
    return xml_safe(bytes(buffer.data().data()).decode()).encode()


def render_plot(plot: Plot, suffix: str) -> bytes:
    """Return a plot as a file, at twice its size. pyqtgraph's own exporter fails on a plain one."""

    def paint(painter: QPainter) -> None:
        painter.setFont(plot.font())
        plot.render(painter, QRectF(plot.rect()), plot.rect())

    file = encode(plot.accessibleName(), QSizeF(plot.size()), _SHARPNESS, paint, suffix)
    return file.replace(_UNSMOOTHED, _UNSMOOTHED + _IN_BROWSERS_TOO)


def png(image: QImage) -> bytes:
    """Return an image as a PNG file."""
    buffer = QBuffer()
    writer = QImageWriter(buffer, b"png")
    writer.setText("Software", "nmsviewer picture.")  # so that a later one may replace it
    writer.write(image)
    return bytes(buffer.data().data())


def render_heat_map(
    sweep: Sweep,
    metric: str,
    settings: Settings,
    star: Star | None,
    meets: Array | None,
    suffix: str,
) -> bytes:
    """Return a sweep's heat map as a PNG or SVG file, with `settings` and the `star` marked."""
    theme, plot = THEMES["light"], HeatMap()
    plot.set_theme(theme)
    plot.draw(sweep, metric, settings, meets)
    plot.mark(settings, star)
    best = f": best {plot.describe_star(star)} (★)" if star else ""
    plot.setTitle(f"{METRIC_TITLES.get(metric, metric)}{best}", color=theme.text)
    plot.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    plot.resize(720, 480)
    plot.show()
    plot.grab()  # the axes find their sizes by being painted
    QCoreApplication.processEvents()
    contents = render_plot(plot, suffix)
    plot.hide()
    return contents
