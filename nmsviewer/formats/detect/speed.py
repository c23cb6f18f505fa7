"""How long each stage of a detector takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from time import perf_counter


class Stopwatch:
    def __init__(self) -> None:
        self._laps: dict[str, list[float]] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self._laps.setdefault(name, []).append(1000 * (perf_counter() - start))

    def milliseconds(self) -> dict[str, float]:
        """Each stage's median, which a stray pause does not move."""
        return {name: median(laps) for name, laps in self._laps.items()}


def speed_report(milliseconds: dict[str, float], flops: int | None) -> list[str]:
    total = sum(milliseconds.values())
    return [
        "Median time for one image, on the CPU:",
        *(f"  {name:<14}{time:9.2f} ms" for name, time in milliseconds.items()),
        f"  {'total':<14}{total:9.2f} ms, or {1000 / total:.1f} frames a second",
        "The model's FLOPs could not be counted: the sizes of its layers are unknown."
        if flops is None
        else f"About {_with_prefix(flops)}FLOPs an image, in convolutions and matrix products.",
    ]


def _with_prefix(count: int) -> str:
    for prefix, unit in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= unit:
            return f"{count / unit:.2f} {prefix}"
    return f"{count} "
