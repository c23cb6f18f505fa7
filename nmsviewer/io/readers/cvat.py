"""CVAT XML, for images and for video."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import ImageRef, RawBoxes
from nmsviewer.io.common.video import frame_name
from nmsviewer.io.readers import xml_tree
from nmsviewer.io.readers.base import Document, Request, Sniffed, size_from
from nmsviewer.io.readers.shapes import (
    NO_AREA,
    Shape,
    Shapes,
    around_ellipse,
    polygon,
    quadrilateral,
    turned_corners,
)
from nmsviewer.io.readers.text.tokenize import is_set

_SCORES = ("score", "confidence")


def sniff(document: Document) -> Sniffed | None:
    """Recognise an `<annotations>` element."""
    if not xml_tree.has_tag(document, "annotations"):
        return None
    return Sniffed(any(f'name="{name}"' in document.text for name in _SCORES), one_image=False)


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read each file's images and tracks."""
    shapes = Shapes(request.path)
    for document in documents:
        root = xml_tree.parse(document)
        _add_images(shapes, root, document)
        _add_tracks(shapes, root, document, request.images.video)
    return shapes.build()


def _add_images(shapes: Shapes, root: Element, document: Document) -> None:
    for position, image in enumerate(root.iterfind("image"), 1):
        if not (name := image.get("name", "").strip()):
            shapes.left_out.append(f"{document.path}, image {position}: it has no name")
            continue
        size = size_from(image.get("width"), image.get("height"))
        shapes.start_image(ImageRef(name, size=size, file=document.path))
        for count, item in enumerate((item for item in image if item.tag != "tag"), 1):
            with shapes.attempt(f"{document.path}, shape {count} of image {name}"):
                shapes.add(_shape(item, item.get("label"), document))


def _add_tracks(shapes: Shapes, root: Element, document: Document, of_video: bool) -> None:
    """CVAT counts frames from 0, as in the images that it exports. A video's count from 1 here."""
    size = size_from(*(root.findtext(f".//original_size/{side}") for side in ("width", "height")))

    def start_frame(frame: int) -> None:
        name = frame_name(frame + 1) if of_video else f"frame_{frame:06}"
        shapes.start_image(ImageRef(name, size=size, file=document.path))

    if root.find("image") is None:
        for frame in _listed_frames(root, document):
            start_frame(frame)
    for position, track in enumerate(root.iterfind("track")):
        id = _whole(track.get("id"), position)
        for item in track.iterfind("*[@frame]"):
            with shapes.attempt(f"{document.path}, track {id} in frame {item.get('frame')}"):
                if (frame := _whole(item.get("frame"), -1)) < 0:
                    raise ValueError("the frame is not a whole number")
                start_frame(frame)
                if not is_set(item.get("outside")):
                    shapes.add(_shape(item, track.get("label"), document)._replace(track=id))


def _listed_frames(root: Element, document: Document) -> range:
    """Return the frames that were labelled, since one with no objects is in no track."""
    parts = [part for path in ("task", "job") for part in root.iterfind(f"meta/{path}")]
    parts += root.iterfind("meta/project/tasks/task")
    if len(parts) == 1:
        start = _whole(parts[0].findtext("start_frame"), 0)
        step = re.search(r"step=([1-9]\d{0,8})", parts[0].findtext("frame_filter") or "")
        last = _whole(parts[0].findtext("stop_frame"), _whole(parts[0].findtext("size"), 0) - 1)
        frames = range(start, last + 1, int(step[1]) if step else 1)
    else:  # a project counts on from one task to the next
        frames = range(sum(_whole(part.findtext("size"), 0) for part in parts))
    limits.check(len(frames), limits.MAX_FILES, "frames", document.path)
    return frames


def _whole(text: str | None, default: int) -> int:
    digits = re.fullmatch(r"\s*(\d{1,15})\s*", text or "")
    return int(digits[1]) if digits else default


def _shape(item: Element, label: str | None, document: Document) -> Shape:
    def values(*names: str) -> list[float]:
        return [xml_tree.number_in(item.get(name), name, document) for name in names]

    degrees = xml_tree.number_in(item.get("rotation") or "0", "rotation", document) % 360
    if item.tag == "box":
        x1, y1, x2, y2 = box = values("xtl", "ytl", "xbr", "ybr")
        turned = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, degrees
        shape = quadrilateral(label, turned_corners(*turned)) if degrees else Shape(label, box)
    elif item.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        box = around_ellipse(x, y, 2 * across, 2 * down, degrees)
        shape = Shape(label, box)
    elif item.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        shape = Shape(label, [left, top, left + width, top + height])
    elif item.tag == "polygon":
        shape = polygon(label, re.split("[;,]", item.get("points", "")))
    else:
        return NO_AREA
    extras = {extra.get("name", "").lower(): extra.text for extra in item.iterfind("attribute")}
    written = next((extras[name] for name in _SCORES if extras.get(name)), None)
    return shape._replace(
        score=xml_tree.number_in(written, "the score", document) if written else None,
        difficult=is_set(extras.get("difficult")),
        crowd=is_set(extras.get("iscrowd")),
        track=_whole(extras.get("track_id"), -1),
    )
