"""Bytes to text."""

from pathlib import Path

from nmsviewer.formats import limits
from nmsviewer.model import InputError

# What Windows and Excel write. Among all encodings, a short file's accents are read as anything.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp1251", "gb2312"]


def read_text(path: Path, limit: int = limits.MAX_FILE_BYTES) -> str:
    """The text of a file in any usual encoding, without its byte order mark."""
    import charset_normalizer

    with limits.reading(path):
        limits.checked_size(path, limit)
        match = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS).best()
        if match is None:
            raise InputError(f"{path}: not text, or in an unusual encoding: save it as UTF-8")
        return str(match)
