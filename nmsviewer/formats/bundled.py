"""The files that ship with nmsviewer."""

from importlib.resources import files
from pathlib import Path

from nmsviewer.model import Source


def resource(name: str) -> Path:
    return Path(str(files("nmsviewer_resources") / name))


def sample_source() -> Source:
    folder = resource("sample")
    return Source(
        candidates=folder / "candidates", truth=folder / "truth.json", images=folder / "images"
    )
