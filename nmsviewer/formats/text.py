"""Bytes to text."""

from pathlib import Path

from nmsviewer.formats import limits
from nmsviewer.model import InputError


def read_text(path: Path, limit: int = limits.MAX_FILE_BYTES) -> str:
    """The text of a file in any usual encoding, without its byte order mark."""
    import charset_normalizer

    with limits.reading(path):
        limits.checked_size(path, limit)
        match = charset_normalizer.from_bytes(path.read_bytes()).best()
        if match is None:
            raise InputError(f"{path}: not a text file")
        return str(match)
