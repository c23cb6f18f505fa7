"""The canvas as a picture to take away, and the dialog that previews, copies and saves it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, QSignalBlocker, QSizeF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QGuiApplication, QImage, QPainter, QPixmap
from PySide6.QtWidgets import QLabel, QSpinBox, QWidget

from nmsviewer.gui.app.export_image import encode, rasterise
from nmsviewer.gui.canvas.canvas import Canvas
from nmsviewer.gui.canvas.legend import SWATCH, legend_of, swatch
from nmsviewer.gui.canvas.sides import describe_side
from nmsviewer.gui.render.figure import font_of
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.widgets import ui
from nmsviewer.present.sentences import describe_method

_LONGEST = 6000
"""The most pixels along a side of the image."""
_MARGIN, _LINE, _GAP, _TEXT = 8, 22, 6, 12
_BANNER = 48
"""The room above the image for the name of a side, and for labels under that."""
_PREVIEW = QSizeF(720, 440)


class Picture:
    """What some canvases show of the image, with no margins, over a legend and a caption.

    `width` is that of the image in pixels. By default it is the image's own, or the canvas's if
    that is zoomed in further.
    """

    def __init__(
        self,
        now: Snapshot,
        canvases: Sequence[Canvas],
        width: int | None = None,
        *,
        legend: bool = True,
        caption: bool = True,
    ) -> None:
        self._now, self._canvases = now, canvases
        view = canvases[-1].view
        shown, least = QRectF(0, 0, view.width, view.height), 2 * view.width
        if now.background and now.background.info:  # a scene has no edges, and no pixels
            whole = view.rect(now.background.extent)
            shown, least = (whole, 0) if shown.contains(whole) else (shown & whole, view.width)
        self.most_width = int(_LONGEST * min(shown.width() / shown.height(), 1))
        self.width = min(width or max(round(shown.width() / view.scale), least), self.most_width)
        # Lines and text keep their proportions on the canvas, unless that would shrink them.
        points = min(round(shown.width()), self.width)
        zoom, self._ratio = points / shown.width(), self.width / points
        top = _BANNER if now.baseline and now.side != "difference" else 0
        dx, dy = (view.dx - shown.left()) * zoom, (view.dy - shown.top()) * zoom + top
        self._height = shown.height() * zoom + top
        self._view = replace(
            view, scale=view.scale * zoom, dx=dx, dy=dy, width=points, height=round(self._height)
        )
        self._across = len(canvases) * (points + _GAP) - _GAP
        self._footer = self._lay_out(legend=legend, caption=caption)
        lines = max((place.y() + _LINE + _GAP for place, *_ in self._footer), default=0)
        self._size = QSizeF(self._across, self._height + lines)

    def _lay_out(self, *, legend: bool, caption: bool) -> list[tuple[QPointF, str, QPixmap | None]]:
        """Return each part of the footer with its place, in as many lines as they need."""
        now, result = self._now, self._now.result
        lines: list[list[tuple[str, QPixmap | None]]] = []
        if legend and result and not now.stepping:
            shown = [one for k, one in legend_of(result, now).items() if getattr(now.layers, k)]
            light = now.light_ground
            lines += [[(e.text, swatch(e.kind, self._ratio, light=light)) for e in shown]]
            if now.layers.kept and now.layers.suppressed and not now.shows_difference:
                lines[0].append(("“+5”: this box suppressed five", None))
        if caption and result:
            name = "" if now.scene else f"{now.current.images[0].name} · "
            texts = [name + describe_method(result.settings)]
            if result.baseline:
                texts = [name + describe_side(result, "A"), describe_side(result, "B")]
            lines += [[(word, None) for word in text.split()] for text in texts]
        metrics, parts, y = QFontMetricsF(font_of(_TEXT)), [], _GAP - _LINE
        for line in lines:
            x, y = float(_MARGIN), y + _LINE
            for text, sample in line:
                width = metrics.horizontalAdvance(f"{text} ") + (SWATCH.width() + 18) * bool(sample)
                if x > _MARGIN and x + width > self._across:
                    x, y = _MARGIN, y + _LINE
                parts.append((QPointF(x, y), text, sample))
                x += width
        return parts

    def _paint(self, qt: QPainter) -> None:
        theme, view = self._now.theme, self._view
        qt.fillRect(QRectF(QPointF(), self._size), QColor(theme.window))
        for index, canvas in enumerate(self._canvases):
            qt.save()
            qt.translate(index * (view.width + _GAP), 0)
            qt.setClipRect(0, 0, view.width, view.height)
            canvas.paint(qt, view, self._ratio)
            qt.restore()
        qt.translate(0, self._height)
        qt.setFont(font_of(_TEXT))
        qt.setPen(QColor(theme.text))
        for place, text, sample in self._footer:
            if sample:
                qt.drawPixmap(place, sample)
            qt.drawText(place + QPointF((SWATCH.width() + 5) * bool(sample), _TEXT + 1), text)

    def image(self) -> QImage:
        """Return the picture's pixels."""
        return rasterise(self._size, self._ratio, self._paint)

    def file(self, suffix: str) -> bytes:
        """Return the picture as an SVG file if `suffix` says so, or else as a PNG."""
        return encode("Image with boxes", self._size, self._ratio, self._paint, suffix, clips=True)


class PictureDialog(ui.Dialog):
    """Previews a `Picture` as its options change. `save` returns whether it got a file."""

    def __init__(
        self,
        parent: QWidget,
        now: Snapshot,
        canvases: Sequence[Canvas],
        save: Callable[[Callable[[str], bytes]], bool],
    ) -> None:
        super().__init__(parent, "Export Image", 0)
        self._now, self._canvases, own = now, canvases, Picture(now, canvases)
        self._preview = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        ui.named(self._preview, "preview", "Preview")
        self._preview.setFixedSize(ui.fitted(_PREVIEW.toSize() * 1.4, self) / 1.4)
        self._width = QSpinBox(minimum=min(200, own.width), maximum=999_999, value=own.width)
        ui.named(self._width, "picture width", "Width", "The width of the image, in pixels.")
        self._width.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self._width.setKeyboardTracking(False)
        self._legend = ui.CheckBox("picture legend", "Legend", "Name and count each kind of box.")
        self._caption = ui.CheckBox("picture caption", "Caption", "Write the settings below.")
        for box in (self._legend, self._caption):
            box.setChecked(True)
            box.toggled.connect(self._show)
        self._width.valueChanged.connect(self._show)
        self._size = ui.label(role="muted", name="picture size")
        copy = ui.button("copy picture", "Copy", self._copy, "Put the picture on the clipboard.")

        def save_and_close() -> None:
            if save(self._picture().file):
                self.accept()

        title = ui.label("Width" if len(canvases) == 1 else "Width of each side")
        options = title, self._width, self._legend, self._caption, self._size
        to_file = ui.button("save picture", "Save…", save_and_close, "As PNG or SVG.", "primary")
        buttons = ui.button("close", "Close", self.reject), copy, to_file
        row = ui.row(*options, ui.STRETCH, *buttons, spacing=9)
        self.setLayout(layout := ui.column(self._preview, row, margin=12, spacing=10))
        layout.setSizeConstraint(layout.SizeConstraint.SetFixedSize)
        self._show()

    def _picture(self) -> Picture:
        legend, caption = self._legend.isChecked(), self._caption.isChecked()
        return Picture(
            self._now, self._canvases, self._width.value(), legend=legend, caption=caption
        )

    def _show(self) -> None:
        picture, ratio = self._picture(), self.devicePixelRatioF()
        with QSignalBlocker(self._width):  # a maximum would drop the last digit as it is typed
            self._width.setValue(picture.width)
        image, limit = picture.image(), ", the largest" * (picture.width == picture.most_width)
        self._size.setText(f"{image.width():,} × {image.height():,} pixels{limit}")
        modes = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        small = image.scaled(self._preview.size() * ratio, *modes)
        small.setDevicePixelRatio(ratio)
        self._preview.setPixmap(QPixmap.fromImage(small))

    def _copy(self) -> None:
        QGuiApplication.clipboard().setImage(self._picture().image())
        self._size.setText("Copied")
