"""Compiling every kernel ahead of its first use, in a process of its own.

A thread would hold the interpreter while it compiled, and the sliders would stutter.
`python -m nmsviewer.gui.app.precompile` does the same work in the foreground.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from nmsviewer.evaluation import Run, evaluate
from nmsviewer.gui.render.density import warm_up
from nmsviewer.io import from_arrays
from nmsviewer.model import METHODS, Dataset, Settings
from nmsviewer.present.piles import piles_of
from nmsviewer.runtime.kernel_cache import cache_folder, toolchain_digest
from nmsviewer.suppression.spatial_index import SORT_ABOVE
from nmsviewer.suppression.steps import Trace
from nmsviewer.tuning.comparison import compare_models
from nmsviewer.tuning.sweep import sweep

_PACKAGE = Path(__file__).resolve().parents[2]


@contextmanager
def compiling_in_background() -> Iterator[None]:
    """Meanwhile, compile whatever is not in the cache, at the lowest priority."""
    if _done_mark().exists():
        yield
        return
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.IDLE_PRIORITY_CLASS | subprocess.CREATE_NO_WINDOW
    process = subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=_PACKAGE.parent,  # `-m` imports from the working folder, which may hold anything
        env=os.environ | {"NUMBA_CACHE_DIR": str(cache_folder().absolute())},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,  # if it fails, the window compiles each kernel on first use
        creationflags=flags,
    )
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def compile_all() -> None:
    """Use each kernel once, on a few generated boxes, in the order that the window needs them."""
    upright, rotated = _generated(rotated=False), _generated(rotated=True)
    evaluate(upright, Settings(method="none"))  # the window compiles NMS and drawing meanwhile
    warm_up(rotated=False)
    run = Run(upright, Settings(best_class=True))
    piles_of(upright, run.outcome)
    run.diagnosis  # noqa: B018
    sweep(upright)
    Trace(upright, run.settings)[0]
    compare_models(run, run)
    for method in METHODS:
        evaluate(upright, Settings(method=method, score=0))
    warm_up(rotated=True)
    for overlap in ("iou", "probiou"):
        evaluate(rotated, Settings(overlap=overlap))
    _done_mark().touch()


def _generated(*, rotated: bool) -> Dataset:
    """Return an image with enough boxes for the kernels of large batches, and with two classes."""
    random = np.random.default_rng(0)
    boxes = random.uniform([0, 0, 9, 9], [1, 1, 10, 10], (3 * SORT_ABOVE, 4))
    if rotated:
        boxes = np.column_stack([boxes, np.full(len(boxes), -0.5)])
    scores, labels = random.uniform(0, 1, len(boxes)), np.arange(len(boxes)) % 2
    return from_arrays(None, boxes, scores, labels, truth=(boxes[:4], labels[:4]))


def _done_mark() -> Path:
    """Return the file that says that all kernels of the code, as it is now, are in the cache."""
    changed = max(path.stat().st_mtime for path in _PACKAGE.rglob("*.py"))
    return cache_folder() / f"all-{toolchain_digest(_PACKAGE, changed)}.done"


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(19)
    compile_all()
