"""How much input is accepted, and the refusal of input that cannot be read at all."""

import errno
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from nmsviewer.model import InputError

MAX_FILE_BYTES = 4 << 30
"""The limit on the size of one file, or of all that one archive unpacks to."""
MAX_NAMES_BYTES = 4 << 20
MAX_FILES = 1_000_000
MAX_BOXES = 20_000_000
MAX_CLASSES = 100_000
MAX_COLUMNS = 1_000
MAX_PIXELS = 200_000_000
MAX_NESTING = 100
MAX_ALIASES = 50
"""In one YAML file. Aliases of aliases multiply, so a few lines could stand for billions."""
MAX_EXPANSION = 200
"""How many times its own size an archive may unpack to, once past `SMALL_ARCHIVE_BYTES`."""
SMALL_ARCHIVE_BYTES = 64 << 20


def check(count: int, limit: int, what: str, where: object) -> None:
    """Refuse a `count` of `what` that is over `limit`, naming `where`."""
    if count > limit:
        raise InputError(f"{where}: {count:,} {what} is over the limit of {limit:,}", code="limit")


def checked_size(path: Path, limit: int = MAX_FILE_BYTES) -> int:
    """Return the size of an ordinary file. A pipe or a device could be read for ever."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: not a file", code="unreadable")
    check(status.st_size, limit, "bytes", path)
    return status.st_size


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn what can go wrong with any file into an `InputError` that names it."""
    try:
        yield
    except (OSError, MemoryError) as error:
        if isinstance(error, MemoryError) or error.errno == errno.ENOMEM:
            cause = f"{path}: too large for the memory that is free"
            raise InputError(cause, code="limit") from None
        cause = f"{error.filename or path}: {error.strerror or error}"
        raise InputError(cause, code="unreadable") from error
    except RecursionError:
        cause = f"{path}: nested too deeply (over {MAX_NESTING} levels)"
        raise InputError(cause, code="limit") from None


@contextmanager
def naming(path: object) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except InputError as error:
        raise error.at(path) from error
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from error
