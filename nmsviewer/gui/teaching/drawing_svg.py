"""A lesson's drawing as SVG, for its page."""

import re

from PySide6.QtCore import QBuffer, QRectF
from PySide6.QtGui import QPainter
from PySide6.QtSvg import QSvgGenerator

from nmsviewer.gui.teaching.drawings import DRAWINGS, HEIGHT, WIDTH, describe
from nmsviewer.gui.teaching.sheet import Given, Sheet, run
from nmsviewer.gui.theme import theme_named
from nmsviewer.io.scenes import NEED_OBJECTS, Lesson
from nmsviewer.model import Dataset
from nmsviewer.report.lesson import Picture

_EM = 14
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_EMPTY_GROUP = re.compile(r"<g [^>]*>\s*</g>")
"""Qt writes one for each change of pen, brush or font."""


def draw_svg(image: Dataset, lesson: Lesson) -> Picture | None:
    """Return a lesson's drawing, or None if it has nothing to show. `image` is its dataset."""
    if lesson.show not in DRAWINGS or (lesson.show in NEED_OBJECTS and not image.truth):
        return None
    result = run(image, lesson.settings, lesson.scoring)
    subject = None if lesson.select is None else result.candidate_at(lesson.select)
    drawing = DRAWINGS[lesson.show](Given(lesson.scene, result, subject))
    if not drawing.formulas():
        return None
    buffer, generator = QBuffer(), QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # it can clip
    generator.setOutputDevice(buffer)
    with QPainter(generator) as qt:
        area = QRectF(2, 2, WIDTH * _EM, HEIGHT * _EM)
        sheet = Sheet(qt, area, _EM, theme_named("light"), None)
        drawing.paint(sheet)
    written = _NOT_XML.sub("\ufffd", bytes(buffer.data().data()).decode())
    body = _EMPTY_GROUP.sub("", written[written.index("<defs>") :])
    body = re.sub(r'\sfont-family="[^"]*"', "", body)  # a phone has other fonts
    size = f"{area.right() + 2:g} {sheet.free.top() + 4:.0f}"
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}" font-family="sans-serif">'
    )
    return Picture(start + re.sub(r"\s*\n\s*", " ", body), describe(drawing))
