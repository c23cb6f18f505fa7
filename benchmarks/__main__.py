"""`python -m benchmarks [names]` prints a Markdown table, and fails if a goal is missed."""

import argparse
import platform
import sys
from importlib import import_module

from benchmarks.harness import DATA, Row
from nmsviewer.runtime.threads import CORES

NAMES = (
    "suppression",
    "rotated",
    "scaling",
    "evaluation",
    "loading",
    "start",
    "window",
    "gallery",
    "detect",
    "video",
    "memory",
)
"""Modules of this package, each with a `run()` that yields rows."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", allow_abbrev=False)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no benchmark called {unknown[0]}; choose from {', '.join(NAMES)}")
    if not DATA.is_dir():
        print(f"No real data in {DATA}: the cases that need it are skipped.", file=sys.stderr)

    print(f"{platform.system()} {platform.machine()}, {CORES} cores, ", end="")
    print(f"Python {platform.python_version()}\n")
    print("| Work | Ours | Beside | Its | Ratio | Goal |\n|---|--:|---|--:|--:|--:|")
    missed = False
    for name in names:
        try:
            for row in import_module(f"benchmarks.{name}").run():
                print(_line(row), flush=True)
                missed |= row.missed
        except ModuleNotFoundError as error:
            parser.exit(2, f"{name} needs {error.name}: pip install '.[bench]'\n")
    return int(missed)


def _line(row: Row) -> str:
    goal = "" if row.goal is None else f"{row.goal:.3g}" + " (missed)" * row.missed
    times = _amount(row.cost, row.unit), row.beside, _amount(row.beside_cost, row.unit)
    return f"| {' | '.join((row.work, *times, f'{row.ratio:.3g}', goal))} |"


def _amount(cost: float, unit: str) -> str:
    if unit != "s":
        return f"{cost:,.0f} {unit}"
    return f"{cost:.3g} s" if cost >= 0.9995 else f"{cost * 1000:.3g} ms"


if __name__ == "__main__":
    sys.exit(main())
