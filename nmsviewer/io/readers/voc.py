"""Pascal VOC XML: one file an image."""

import math
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from nmsviewer.io.common.raw_boxes import RawBoxes
from nmsviewer.io.readers import xml_tree
from nmsviewer.io.readers.base import Document, Request, Sniffed, size_from
from nmsviewer.io.readers.shapes import Shape, Shapes, quadrilateral, turned_corners
from nmsviewer.io.readers.text.tokenize import is_set
from nmsviewer.model import InputError, Notice
from nmsviewer.model.text import pluralize

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ROTATED = ("cx", "cy", "w", "h", "angle")
"""As roLabelImg writes them: the angle is in radians, clockwise."""


def sniff(document: Document) -> Sniffed | None:
    """Recognise an `<annotation>` element."""
    if not xml_tree.has_tag(document, "annotation"):
        return None
    return Sniffed(xml_tree.has_tag(document, "score", "confidence"), one_image=True)


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read the objects of each file. A box drawn from another corner is put in order."""
    shapes, reordered = Shapes(request.path), []
    for document in documents:
        root = _root(document)
        size = size_from(root.findtext("size/width"), root.findtext("size/height"))
        shapes.start_image(document.ref_with_name(root.findtext("filename"), size))
        for count, item in enumerate(root.iterfind("object"), 1):
            with shapes.attempt(place := f"{document.path}, object {count}"):
                if item.find("robndbox") is not None:
                    shapes.add(_rotated(item, document))
                    continue
                x1, y1, x2, y2 = _numbers(item, "bndbox", _CORNERS, document)
                corners = [*sorted((x1, x2)), *sorted((y1, y2))]
                shapes.add(_shape(item, corners[::2] + corners[1::2], document))
                if x2 < x1 or y2 < y1:
                    reordered.append(place)
    raw = shapes.build()
    if not reordered:
        return raw
    text = (
        f"Put the reversed corners of {pluralize(len(reordered), 'object')} of the {request.role} "
        f"in order. The first is in {reordered[0]}."
    )
    heading = "reversed corners put in order"
    return raw.with_notices(Notice(text, code="corners_reordered", heading=heading))


def _numbers(item: Element, box: str, tags: tuple[str, ...], document: Document) -> list[float]:
    """Return the numbers of the object's own box. Its parts, such as a head, have boxes too."""
    return [xml_tree.number_in(item.findtext(f"{box}/{tag}"), tag, document) for tag in tags]


def _rotated(item: Element, document: Document) -> Shape:
    x, y, width, height, angle = _numbers(item, "robndbox", _ROTATED, document)
    if abs(angle) > 7:
        raise ValueError(f"its angle, {angle:g}, is not in radians")
    turned = quadrilateral(None, turned_corners(x, y, width, height, math.degrees(angle)))
    return _shape(item, turned.box, document)._replace(corners=turned.corners)


def _root(document: Document) -> Element:
    root = xml_tree.parse(document)
    if root.tag != "annotation":
        raise InputError(
            f"{document.path}: expected <annotation> (VOC) or <annotations> (CVAT), "
            f"not <{root.tag}>"
        )
    return root


def _shape(item: Element, corners: Iterable[float] | None, document: Document) -> Shape:
    written = item.findtext("score") or item.findtext("confidence")
    score = xml_tree.number_in(written, "the score", document) if written else None
    return Shape(item.findtext("name"), corners, score, is_set(item.findtext("difficult")))
