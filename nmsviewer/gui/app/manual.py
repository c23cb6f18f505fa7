"""The manual's pages, in a window of their own."""

import re
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QDesktopServices,
    QImage,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextTable,
)
from PySide6.QtWidgets import QTextBrowser, QWidget

from nmsviewer.gui.widgets import ui
from nmsviewer.io.common.files import resource

_INDEX = "index.md"
_MARGIN = 24
_CODE_GROUND = QColor("#eef1f5")  # the page is white in either theme


def _folder() -> Path:
    """Return where the pages are: among the resources once installed, beside them in a checkout."""
    installed = resource("docs")
    return installed if installed.is_dir() else installed.parent.resolve().with_name("docs")


def _titles() -> dict[str, str]:
    """Return the title of each page by its path, in the order of the index."""
    index = _folder() / _INDEX
    links = re.findall(r"^- \[(.+)\]\((.+)\)$", index.read_text("utf-8"), re.MULTILINE)
    return {str(index): "Contents"} | {str(_folder() / page): title for title, page in links}


class _Pages(QTextBrowser):
    """Shows Markdown, with pictures that fit the page and links that lead to headings."""

    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.document().setDocumentMargin(_MARGIN)
        self.anchorClicked.connect(self._follow)
        self.sourceChanged.connect(self._lay_out)

    def loadResource(self, kind: int, name: QUrl | str) -> object:
        found = super().loadResource(kind, name)
        if kind != QTextDocument.ResourceType.ImageResource.value or not found:
            return found
        image = QImage.fromData(found)  # a screenshot is wider than the page
        width = min(image.width(), self.viewport().width() - 3 * _MARGIN) * self.devicePixelRatioF()
        image = image.scaledToWidth(round(width), Qt.TransformationMode.SmoothTransformation)
        image.setDevicePixelRatio(self.devicePixelRatioF())
        return image

    def _follow(self, link: QUrl) -> None:
        """Show a page here. For any other file, such as the notebook, show its folder."""
        url = self.source().resolved(link)
        if url.path().endswith(".md"):
            self.setSource(url)
        else:
            QDesktopServices.openUrl(url.resolved(QUrl(".")))

    def _lay_out(self, url: QUrl) -> None:
        """Give the page the spacing and the anchors that Qt's Markdown lacks."""
        block = self.document().begin()
        while block.isValid():
            self._format(block)
            block = block.next()
        for frame in self.document().rootFrame().childFrames():
            if isinstance(frame, QTextTable):
                table = frame.format()
                table.setCellPadding(5)
                table.setBottomMargin(12)
                frame.setFormat(table)
        self.scrollToAnchor(url.fragment())

    def _format(self, block: QTextBlock) -> None:
        cursor, style = QTextCursor(block), block.blockFormat()
        if style.headingLevel():
            style.setTopMargin(20)
            style.setBottomMargin(6)
            anchor = QTextCharFormat()
            anchor.setAnchor(True)
            anchor.setAnchorNames([re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-")])
            cursor.movePosition(cursor.MoveOperation.EndOfBlock, cursor.MoveMode.KeepAnchor)
            cursor.mergeCharFormat(anchor)
        elif style.hasProperty(QTextFormat.Property.BlockCodeFence):
            style.setNonBreakableLines(False)  # or one long line makes the whole page wider
            style.setBackground(_CODE_GROUND)
        cursor.setBlockFormat(style)


class Manual(ui.Dialog):
    """Shows a page of the manual, with a menu of all the pages."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "Manual", 900, 680)
        self._pages = pages = _Pages()
        ui.named(pages, "manual", "The manual")
        menu = ui.ComboBox("manual page", "Page", "The pages of the manual.", _titles(), self._open)
        pages.sourceChanged.connect(lambda url: menu.show_value(str(Path(url.toLocalFile()))))
        back = ui.icon_button("manual back", "Back", "left", pages.backward)
        self.setLayout(ui.column(ui.row(back, (menu, 1)), pages, margin=8))
        self.show()  # pictures are fitted to the width
        self._open(str(_folder() / _INDEX))

    def _open(self, page: str) -> None:
        self._pages.setSource(QUrl.fromLocalFile(page))
