"""The manual's pages, in a window of their own."""

from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QImage, QTextDocument
from PySide6.QtWidgets import QTextBrowser, QWidget

from nmsviewer.gui.widgets import ui
from nmsviewer.io.common.files import resource

_FIRST_PAGE = "window.md"


def _folder() -> Path:
    """Return where the pages are: among the resources once installed, beside them in a checkout."""
    installed = resource("docs")
    return installed if installed.is_dir() else installed.parent.resolve().with_name("docs")


class _Pages(QTextBrowser):
    def loadResource(self, kind: int, name: QUrl | str) -> object:
        found = super().loadResource(kind, name)
        if kind != QTextDocument.ResourceType.ImageResource.value or not found:
            return found
        image = QImage.fromData(found)  # a screenshot is wider than the page
        width = min(image.width(), self.viewport().width() - 60) * self.devicePixelRatioF()
        image = image.scaledToWidth(round(width), Qt.TransformationMode.SmoothTransformation)
        image.setDevicePixelRatio(self.devicePixelRatioF())
        return image


class Manual(ui.Dialog):
    """Shows a page of the manual, with a menu of all the pages."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "Manual", 900, 680)
        self._pages = pages = _Pages(openExternalLinks=True)
        ui.named(pages, "manual", "The manual")
        pages.document().setDocumentMargin(16)
        titles = {
            str(page): page.read_text("utf-8").partition("\n")[0].lstrip("# ")
            for page in sorted(_folder().glob("*.md"))
        }
        menu = ui.ComboBox("manual page", "Page", "The pages of the manual.", titles, self._open)
        pages.sourceChanged.connect(lambda url: menu.show_value(str(Path(url.toLocalFile()))))
        back = ui.icon_button("manual back", "Back", "left", pages.backward)
        self.setLayout(ui.column(ui.row(back, (menu, 1)), pages, margin=8))
        self.show()  # pictures are fitted to the width
        self._open(str(_folder() / _FIRST_PAGE))

    def _open(self, page: str) -> None:
        self._pages.setSource(QUrl.fromLocalFile(page))
