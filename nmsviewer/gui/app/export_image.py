"""The canvas or a plot, as the bytes of a PNG or SVG file."""

from PySide6.QtCore import QBuffer, QCoreApplication, QRectF, Qt
from PySide6.QtGui import QImage, QImageWriter, QPainter
from PySide6.QtSvg import QSvgGenerator

from nmsviewer.gui.canvas.canvas import Canvas
from nmsviewer.gui.widgets.heat_map import METRIC_TITLES, HeatMap
from nmsviewer.gui.widgets.plot import Plot
from nmsviewer.model import Settings
from nmsviewer.present.figure import xml_safe
from nmsviewer.present.looks import THEMES
from nmsviewer.tuning.objective import Star
from nmsviewer.tuning.sweep import Sweep

_SHARPNESS = 2


def render_widget(widget: Canvas | Plot, suffix: str) -> bytes:
    """Return the widget as an SVG file if `suffix` says so, or else as a PNG of twice its size."""
    if suffix.lower() == ".svg":
        return _svg(widget)
    image = QImage(widget.size() * _SHARPNESS, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_SHARPNESS)
    with QPainter(image) as painter:
        _paint(widget, painter)
    return png(image)


def png(image: QImage) -> bytes:
    """Return an image as a PNG file."""
    buffer = QBuffer()
    writer = QImageWriter(buffer, b"png")
    writer.setText("Software", "nmsviewer picture.")  # so that a later one may replace it
    writer.write(image)
    return bytes(buffer.data().data())


def render_heat_map(
    sweep: Sweep, metric: str, settings: Settings, star: Star | None, suffix: str
) -> bytes:
    """Return a sweep's heat map as a PNG or SVG file, with `settings` and the `star` marked."""
    theme, plot = THEMES["light"], HeatMap()
    plot.set_theme(theme)
    plot.set_grid(sweep.scores, sweep.axis, sweep.values, settings)
    plot.draw(metric, sweep.metrics[metric])
    plot.mark(settings, star)
    best = f": best {plot.describe_star()} (★)" if star else ""
    plot.setTitle(f"{METRIC_TITLES.get(metric, metric)}{best}", color=theme.text)
    plot.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    plot.resize(720, 480)
    plot.show()
    plot.grab()  # the axes find their sizes by being painted
    QCoreApplication.processEvents()
    contents = render_widget(plot, suffix)
    plot.hide()
    return contents


def _svg(widget: Canvas | Plot) -> bytes:
    """Return the widget as an SVG file. pyqtgraph's own exporter fails on a plain plot."""
    buffer, svg = QBuffer(), QSvgGenerator()
    svg.setOutputDevice(buffer)
    svg.setSize(widget.size())
    svg.setViewBox(widget.rect())
    svg.setResolution(widget.logicalDpiX())
    svg.setTitle(widget.accessibleName())
    svg.setDescription("")
    with QPainter(svg) as painter:
        _paint(widget, painter)
    return xml_safe(bytes(buffer.data().data()).decode()).encode()


def _paint(widget: Canvas | Plot, painter: QPainter) -> None:
    painter.setFont(widget.font())
    if isinstance(widget, Canvas):
        widget.paint(painter, widget.view, _SHARPNESS)
    else:
        widget.render(painter, QRectF(widget.rect()), widget.rect())
