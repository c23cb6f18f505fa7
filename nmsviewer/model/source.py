"""Where a dataset comes from."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Source:
    """The files of a dataset and how to read them: one field for each input option."""

    candidates: Path | None = None
    truth: Path | None = None
    images: Path | None = None
    names: Path | None = None
    candidates_columns: str | None = None
    truth_columns: str | None = None
    candidates_units: str | None = None
    truth_units: str | None = None
    image_size: tuple[int, int] | None = None
    head: str | None = None
    input_size: tuple[int, int] | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.candidates, self.truth, self.images, self.names) if path]
