"""Bytes to text."""

from pathlib import Path

from nmsviewer.formats import limits
from nmsviewer.model import InputError

_ENCODINGS = ["utf_8", "utf_16", "gb2312", "cp1252"]


def read_text(path: Path, limit: int = limits.MAX_FILE_BYTES) -> str:
    """The text of a file in any usual encoding, without its byte order mark."""
    import charset_normalizer

    with limits.reading(path):
        limits.checked_size(path, limit)
        # Judging how natural a sample looks misleads on numbers with a few names among them, even
        # in valid UTF-8. With an empty sample, the first of these encodings that decodes it wins.
        match = charset_normalizer.from_bytes(
            path.read_bytes(),
            steps=1,
            chunk_size=0,
            cp_isolation=_ENCODINGS,
            preemptive_behaviour=False,
        ).best()
        if match is None or "\0" in str(match):
            raise InputError(f"{path}: not text, or in an unusual encoding: save it as UTF-8")
        return str(match)
