"""The lists of keras-yolo3 and its relatives: an image's path, then `x1,y1,x2,y2,class` a box."""

import re
from collections.abc import Iterable

from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import ImageRef, Numbering, RawBoxes
from nmsviewer.io.readers.base import Document, Request, Sniffed
from nmsviewer.io.readers.benchmarks import lines
from nmsviewer.io.readers.shapes import Shape, Shapes

_BOX = re.compile(r"(-?\d+(\.\d+)?,){4}\d+")


def sniff(document: Document) -> Sniffed | None:
    """Recognise lines that each start with an image, and go on in groups of five numbers."""
    rows = [parts for row in lines.first_rows(document) if (parts := _parts(row))[1]]
    fitting = sum(bool(image and _BOX.fullmatch(boxes[0])) for image, boxes in rows)
    return Sniffed(scored=False, one_image=False) if 2 * fitting > len(rows) else None


def _parts(row: lines.Row) -> tuple[str, lines.Row]:
    """Return a line's image, whose path may hold spaces, and its boxes."""
    end = next((k + 1 for k, cell in enumerate(row) if is_image(cell)), 0)
    return " ".join(row[:end]), row[end:]


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read each line's image and boxes."""
    shapes = Shapes(request.path)
    for document in documents:
        for place, row in lines.placed_rows(document):
            image, boxes = _parts(row)
            if not image:
                shapes.left_out.append(f"{place}: it names no image")
                continue
            shapes.start_image(ImageRef(image, file=document.path))
            for box in boxes:
                with shapes.attempt(place):
                    *corners, label = box.split(",")
                    shapes.add(Shape(int(label), corners))
    return shapes.build(numbering=Numbering.INDICES)
