"""Naming files in a page that is passed on, without telling where they are or whose."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from nmsviewer.model import Dataset


class ShortPaths:
    """Names the inputs from the deepest folder that holds them all: `yolox`, `labels/val`."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        sources = [one.source for one in datasets if one.source]
        inputs = [path for source in sources for path in source.paths]
        whole = {_whole(path) for path in inputs}
        folder = _shared_folder(whole)
        self.are_together = folder is not None
        """Whether the inputs share a folder. If not, each is named by the end of its path alone."""
        self._names = {
            path: path.relative_to(folder).as_posix() if folder else _ending(path, whole)
            for path in whole
        }
        images = [image for one in datasets for image in one.images]
        others = [image.path for image in images if image.path]
        others += [path for source in sources for path in source.passed_over or ()]
        self._in_text = {
            f"{parent}{os.sep}": ""
            for inner in {*whole, *(_whole(path).parent for path in others), Path.home()}
            for parent in (inner, *inner.parents)
            if parent.name
        }
        home = Path.home().parts  # a message may name a file from a folder above the user's own
        self._in_text |= {f"{Path(*home[k:])}{os.sep}": "" for k in range(1, len(home))}
        for path in inputs:
            for spelling in (path, path.absolute(), path.resolve(), _whole(path)):
                self._in_text[f"{spelling}{os.sep}"] = f"{self.name(path)}/"
                self._in_text[str(spelling)] = self.name(path)
        self._in_text |= {
            image.name: short for image in images if (short := image_name(image.name)) != image.name
        }

    def name(self, path: Path) -> str:
        """Return what the page calls an input."""
        return self._names[_whole(path)]

    def within(self, text: str) -> str:
        """Return a message with each path in it shortened."""
        found = sorted((key for key in self._in_text if key in text), key=len, reverse=True)
        if not found:
            return text
        paths = (re.escape(key) + ("" if key.endswith(os.sep) else r"(?![\w-])") for key in found)
        return re.sub(rf"(?<![\w/\\.-])(?:{'|'.join(paths)})", lambda m: self._in_text[m[0]], text)


def image_name(name: str) -> str:
    """Return an image's name, less its folders if the file gave it as an absolute path."""
    path = PureWindowsPath(name)  # which reads either slash
    return path.name if path.root else name


def _whole(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps the name that it was given)


def _shared_folder(paths: Iterable[Path]) -> Path | None:
    """Return the deepest folder above all the paths, unless that is a root or holds the home."""
    above = [set(path.parents) for path in paths]
    shared = set.intersection(*above) if above else set()
    folder = max(shared, key=lambda one: len(one.parts), default=None)
    return folder if folder and folder.name and folder not in Path.home().parents else None


def _ending(path: Path, paths: set[Path]) -> str:
    """Return the fewest last parts of `path` that tell it from the other `paths`."""
    parts, others = path.parts[1:], paths - {path}
    unlike = (n for n in range(1, len(parts)) if all(o.parts[-n:] != parts[-n:] for o in others))
    return "/".join(parts[-next(unlike, len(parts)) :])
