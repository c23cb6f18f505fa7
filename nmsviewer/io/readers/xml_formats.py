"""Pascal VOC's XML, with one file an image, and CVAT's, for images and for video."""

import math
import re
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import ImageRef
from nmsviewer.io.readers import annotations as shapes
from nmsviewer.io.readers.annotations import NO_AREA, Annotation, AnnotationList, collector
from nmsviewer.io.readers.base import BoxFile, Format, signature, size_from
from nmsviewer.io.readers.cells import is_set, number, with_decimal_points
from nmsviewer.model import InputError
from nmsviewer.runtime import task

_TAG = r"(?i)<(\w+:)?({})[\s>/]"
_ANGLES = (".//angle", ".//rotation", ".//theta", ".//attribute[name='rotation']/value")
"""Where some tools put an angle beside an upright box."""


class _Builder(TreeBuilder):
    """Drops namespaces and letter case, and keeps to the limit on nesting."""

    depth = 0

    def start(self, tag: Any, attrs: Any, /) -> Element:
        self.depth += 1
        if self.depth > limits.MAX_NESTING:
            raise RecursionError
        task.current().check()
        return super().start(_bare(tag), {_bare(key): value for key, value in attrs.items()})

    def end(self, tag: Any, /) -> Element:
        self.depth -= 1
        return super().end(_bare(tag))


def _bare(name: str) -> str:
    return name.rpartition("}")[2].lower()


def _parse(document: BoxFile) -> Element:
    """Return the root element, with tags in lower case. Entities are refused."""
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import DefusedXMLParser

    parser = DefusedXMLParser(target=_Builder())
    try:
        with limits.reading(document.path):
            parser.feed(document.text.lstrip())
            root: Element = parser.close()
    except DefusedXmlException as error:
        raise InputError(f"{document.path}: XML that defines entities is not read") from error
    except (ParseError, UnicodeError) as error:
        raise InputError(f"{document.path}: not valid XML: {error}") from error
    return root


def _number_in(text: str | None, what: str, document: BoxFile) -> float:
    """Return the number in `text`, or NaN if it is blank. A `ValueError` calls it `what`."""
    [(_, [cell])] = with_decimal_points([(0, [(text or "").strip() or "nan"])], document.path)
    if (value := number(cell)) is None:
        raise ValueError(f"{what} is {cell[:80]!r}, not a number")
    return value


def _add_voc(document: BoxFile, found: AnnotationList) -> None:
    root = _parse(document)
    if root.tag != "annotation":
        expected = "<annotation> (VOC) or <annotations> (CVAT)"
        raise InputError(f"{document.path}: expected {expected}, not <{root.tag}>")
    size = size_from(root.findtext("size/width"), root.findtext("size/height"))
    found.start_image(document.ref_with_name(root.findtext("filename"), size))
    for count, item in enumerate(root.iterfind("object"), 1):
        with found.attempt(f"{document.path}, object {count}"):
            found.add(_voc_shape(item, document))


def _voc_shape(item: Element, document: BoxFile) -> Annotation:
    """Return an object by its own box. Its parts, such as a head, have boxes too."""

    def values(box: str, tags: str) -> list[float]:
        return [_number_in(item.findtext(f"{box}/{tag}"), tag, document) for tag in tags.split()]

    if item.find("robndbox") is not None:  # roLabelImg's, which turns clockwise
        x, y, width, height, angle = values("robndbox", "cx cy w h angle")
        if abs(angle) > 7:
            raise ValueError(f"its angle, {angle:g}, is not in radians")
        corners = shapes.turned_corners(x, y, width, height, math.degrees(angle))
        shape = shapes.quadrilateral(item.findtext("name"), corners)
    elif item.find("bndbox") is not None:
        x1, y1, x2, y2 = values("bndbox", "xmin ymin xmax ymax")
        (left, right), (top, bottom) = sorted((x1, x2)), sorted((y1, y2))
        note = "reversed corners put in order" if x2 < x1 or y2 < y1 else ""
        turn = number(next(filter(None, map(item.findtext, _ANGLES)), ""))
        shape = Annotation(item.findtext("name"), (left, top, right, bottom), angle=turn, note=note)
    else:
        raise ValueError("it has no <bndbox>, and outlines in XML are not read")
    written = item.findtext("score") or item.findtext("confidence")
    score = _number_in(written, "the score", document) if written else None
    return shape._replace(score=score, difficult=is_set(item.findtext("difficult")))


_sniff_voc = signature(_TAG.format("annotation"), _TAG.format("score|confidence"), one_image=True)
VOC = Format((".xml",), _sniff_voc, collector(_add_voc), has_columns=True)


def _add_cvat(document: BoxFile, found: AnnotationList) -> None:
    root = _parse(document)
    images = root.findall("image")
    for position, (image, name) in enumerate(zip(images, _image_names(images), strict=True), 1):
        if not name:
            found.left_out.append(f"{document.path}, image {position}: it has no name")
            continue
        size = size_from(image.get("width"), image.get("height"))
        found.start_image(ImageRef(name, size=size, file=document.path))
        for count, item in enumerate((item for item in image if item.tag != "tag"), 1):
            with found.attempt(f"{document.path}, shape {count} of image {name}"):
                found.add(_cvat_shape(item, item.get("label"), document))
    _add_tracks(found, root, document)


def _image_names(images: list[Element]) -> list[str]:
    """Return the images' names: after their subset or task, if a project repeats them in those."""
    names = [image.get("name", "").strip() for image in images]
    for key in ("subset", "task_id"):
        folders = [image.get(key, "") for image in images]
        pairs = list(zip(folders, names, strict=True))
        if len(set(pairs)) > len(set(names)):
            names = [f"{folder}/{name}" if folder and name else name for folder, name in pairs]
    return names


def _add_tracks(found: AnnotationList, root: Element, document: BoxFile) -> None:
    """Add each track's boxes to their frames, which are named as CVAT exports them."""
    size = size_from(*(root.findtext(f".//original_size/{side}") for side in ("width", "height")))

    def start_frame(frame: int) -> None:
        found.start_image(ImageRef(f"frame_{frame:06}", size=size, file=document.path, frame=frame))

    for frame in _listed_frames(root, document) if root.find("image") is None else ():
        start_frame(frame)
    for position, track in enumerate(root.iterfind("track")):
        id = _whole(track.get("id"), position)
        for item in track.iterfind("*[@frame]"):
            with found.attempt(f"{document.path}, track {id} in frame {item.get('frame')}"):
                if (frame := _whole(item.get("frame"), -1)) < 0:
                    raise ValueError("the frame is not a whole number")
                start_frame(frame)
                if not is_set(item.get("outside")):
                    found.add(_cvat_shape(item, track.get("label"), document)._replace(track=id))


def _listed_frames(root: Element, document: BoxFile) -> range:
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


def _cvat_shape(item: Element, label: str | None, document: BoxFile) -> Annotation:
    def values(names: str) -> list[float]:
        return [_number_in(item.get(name), name, document) for name in names.split()]

    degrees = _number_in(item.get("rotation") or "0", "rotation", document) % 360
    if item.tag == "box":
        x1, y1, x2, y2 = box = values("xtl ytl xbr ybr")
        corners = shapes.turned_corners((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, degrees)
        shape = shapes.quadrilateral(label, corners) if degrees else Annotation(label, box)
    elif item.tag == "ellipse":
        x, y, across, down = values("cx cy rx ry")
        shape = Annotation(label, shapes.around_ellipse(x, y, across, down, degrees))
    elif item.tag == "mask":
        left, top, width, height = values("left top width height")
        shape = Annotation(label, [left, top, left + width, top + height])
    elif item.tag == "polygon":
        shape = shapes.polygon(label, re.split("[;,]", item.get("points", "")))
    else:
        return NO_AREA
    extras = {extra.get("name", "").lower(): extra.text for extra in item.iterfind("attribute")}
    written, track = extras.get("score") or extras.get("confidence"), extras.get("track_id")
    return shape._replace(
        score=_number_in(written, "the score", document) if written else None,
        difficult=is_set(extras.get("difficult")),
        crowd=is_set(extras.get("iscrowd")),
        track=_whole(track, -1) if track else None,
    )


_sniff_cvat = signature(_TAG.format("annotations"), 'name="(score|confidence)"', one_image=False)
CVAT = Format((".xml",), _sniff_cvat, collector(_add_cvat, first_frame=0))
