"""A YOLO dataset's data.yaml: the images of one of its splits, and where their labels are."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from nmsviewer.io.common import limits
from nmsviewer.io.common.files import Decoder, images_under, is_image, is_yaml
from nmsviewer.model import InputError

_ALIAS = re.compile(r"[\s\[{,]\*\w")
_CONFIG_FOLDERS = (".config", "Library/Application Support", "AppData/Roaming")


def read_yaml(path: Path, decoder: Decoder) -> Any:
    """Return a YAML document as strings, lists and mappings, so a class called "no" stays one."""
    import yaml

    text = decoder.read(path, limits.MAX_NAMES_BYTES).replace("\xa0", " ").replace("\t", "  ")
    limits.check(len(_ALIAS.findall(text)), limits.MAX_ALIASES, "YAML aliases", path)
    try:
        with limits.reading(path):
            return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error


def is_data_yaml(path: Path | None) -> bool:
    """Return whether a path is a YAML file, and so stands for a dataset."""
    return path is not None and is_yaml(path.name) and not path.is_dir()


def split_images(path: Path, decoder: Decoder, split: str | None = None) -> dict[str, Path]:
    """Return the files of a split, by their names from the folder that holds them all."""
    fields, split = _fields(path, decoder), split or "val"
    listed = fields.get(split) or (split == "val" and fields.get("validation"))
    entries: list[Any] = listed if isinstance(listed, list) else [listed]
    if not all(entry and isinstance(entry, str) for entry in entries):
        expected = f"`{split}:`, as a folder of images, a .txt file of them, or a list"
        raise InputError(f"{path}: expected {expected}", code="no_split")
    if not isinstance(start := fields.get("path") or "", str):
        raise InputError(f"{path}: expected `path:` to be one folder", code="no_split")
    with limits.reading(path):
        root, places = _located(split, entries, start, path)
        images = sorted({image for place in places for image in _images_in(place, root, decoder)})
    if not images:
        raise InputError(f"{path}: `{split}:` lists no images", code="no_split")
    limits.check(len(images), limits.MAX_FILES, "files", path)
    folders = [image.parent.parts for image in images]
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071 (of parts; none on two drives)
    return {Path(*image.parts[shared:]).as_posix(): image for image in images}


def label_file(image: Path) -> Path:
    """Return where an image's labels are: its last folder called images becomes labels."""
    parts = list(image.with_suffix(".txt").parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def keypoint_columns(path: Path, decoder: Decoder) -> int | None:
    """Return how many numbers follow each box, if `kpt_shape` says that they are keypoints."""
    match _fields(path, decoder).get("kpt_shape"):
        case [str(points), "2" | "3" as numbers] if points.isdecimal() and len(points) < 9:
            return int(points) * int(numbers)
    return None


def _fields(path: Path, decoder: Decoder) -> dict[str, Any]:
    document = read_yaml(path, decoder)
    return document if isinstance(document, dict) else {}


def _located(split: str, entries: list[str], root: str, path: Path) -> tuple[Path, list[Path]]:
    """Return the first root under which every entry exists, and the entries' places."""
    for folder in _roots(_portable(root), _normal(path).parent):
        # Roboflow writes ../valid/images for a folder that lies beside the file.
        for prefix in ("", "../"):
            places = [_normal(folder / _portable(e).removeprefix(prefix)) for e in entries]
            if all(place.exists() for place in places):
                return folder, places
    where = f"under `path: {root}`" if root else "beside it"
    cause = f"{path}: `{split}: {', '.join(entries)}` is not found {where}"
    raise InputError(cause, code="no_split")


def _roots(root: str, here: Path) -> Iterator[Path]:
    """Yield the places that `path:` may mean.

    Ultralytics starts from the working folder, which is usually the file's or one above it. Those
    come first here, so that a project opens the same images wherever it is opened from.
    """
    if root:
        near = [here, *here.parents[:2]]
        starts = [*near, Path.cwd(), *_datasets_folders(), *(f / "datasets" for f in near)]
        yield from (start / Path(os.path.expanduser(root)) for start in starts)  # noqa: PTH111
    yield here  # a dataset that was moved keeps the `path:` of its first machine


def _datasets_folders() -> Iterator[Path]:
    """Yield the `datasets_dir` of the user's Ultralytics settings, if there are any."""
    for config in _CONFIG_FOLDERS:
        with suppress(OSError, ValueError, LookupError, TypeError, RuntimeError):
            settings = Path.home() / config / "Ultralytics" / "settings.json"
            yield Path(json.loads(settings.read_bytes())["datasets_dir"])


def _images_in(place: Path, root: Path, decoder: Decoder) -> Iterator[Path]:
    if place.is_dir():
        yield from (place / name for name in images_under(place))
    elif is_image(place.name):
        yield place
    else:
        lines = (_portable(line.strip()) for line in decoder.read(place).splitlines())
        for line in filter(is_image, lines):
            starts = [place.parent] if line.startswith("./") else [root, place.parent, Path.cwd()]
            paths = [_normal(start / line) for start in starts]
            yield next((image for image in paths if image.exists()), paths[0])


def _portable(path: str) -> str:
    return path.replace("\\", "/").replace("\0", "")


def _normal(path: Path) -> Path:
    """Return a path absolute and without `..`. Links are kept, as labels lie beside the link."""
    return Path(os.path.abspath(path))  # noqa: PTH100
