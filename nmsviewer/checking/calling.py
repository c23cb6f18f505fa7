"""Calling the function under test: in this process, or in another that may crash or hang."""

import io
import multiprocessing
import os
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.model import Array, InputError
from nmsviewer.model.arrays import from_tensor
from nmsviewer.model.text import join_first

_LEAST_SECONDS_TO_LOAD = 60
"""Importing a framework takes far longer than a call should."""


class Case(NamedTuple):
    """The arguments of one call: float32 boxes as x1 y1 x2 y2, their scores, and the NMS IoU."""

    boxes: Array
    scores: Array
    iou: float

    def only(self, rows: Array) -> "Case":
        """Return the case with only the boxes at these positions."""
        return Case(self.boxes[rows], self.scores[rows], self.iou)


Answer = list[int] | str
"""The indices that a function returned, or else a sentence on why there are none."""
Caller = Callable[[Case], Answer]


class NeverEnds(Exception):
    """A call was stopped. The arguments are its `Case`, and a sentence that says so."""


def caller_of(function: Callable[..., Any]) -> Caller:
    """Return what calls `function` with NumPy arrays or, if it takes only those, with tensors."""
    boxes = np.array([[0, 0, 20, 20], [10, 0, 30, 20]], np.float32)
    trial = Case(boxes, np.array([0.9, 0.8], np.float32), 0.5)

    def with_arrays(case: Case) -> Answer:
        return _call(function, case, np.array)

    def with_tensors(case: Case) -> Answer:
        return _call(function, case, sys.modules["torch"].tensor)

    if "torch" in sys.modules and isinstance(refusal := with_arrays(trial), str):
        return with_arrays if with_tensors(trial) == refusal else with_tensors
    return with_arrays


def _call(function: Callable[..., Any], case: Case, copy: Callable[[Array], Any]) -> Answer:
    try:
        # A print for debugging would come a thousand times.
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            returned = function(copy(case.boxes), copy(case.scores), case.iou)
    except (Exception, SystemExit) as error:
        return f"The function raises {_described(error)}."
    with suppress(TypeError, ValueError, RuntimeError):
        values = np.asarray(from_tensor(returned))
        if values.dtype == bool and values.shape == case.scores.shape:
            return [*map(int, np.flatnonzero(values))]
        is_list = values.ndim == 1 or values.shape[1:] == (1,)  # a column, as in old OpenCV
        if is_list and values.dtype.kind in "iuf" and (values % 1 == 0).all():
            return [*map(int, values.ravel())]
    shown = join_first([" ".join(repr(returned).split())])
    return f"The function returns {shown}, and not the indices of the kept boxes."


def _described(error: BaseException) -> str:
    """Return an error with its last line in the user's file: "KeyError: 3 (nms.py, line 7)"."""
    text = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}".removesuffix(": ")
    frames = traceback.extract_tb(error.__traceback__)[1:]
    frames = [frame for frame in frames if "runpy" not in frame.filename]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    return f"{text} ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else text


class IsolatedFunction:
    """A `Caller` of a file's function, which runs in a process of its own. Close it after use."""

    def __init__(self, path: Path, name: str, seconds: float) -> None:
        self._path, self._name, self._seconds = path, name, seconds
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, self._path, self._name))
        self._process.start()
        far_end.close()
        problem = "running it does not end"
        try:
            if self._pipe.poll(max(self._seconds, _LEAST_SECONDS_TO_LOAD)):
                problem = self._pipe.recv()
        except EOFError:
            problem = "running it crashes Python"
        finally:
            if problem:
                self.close()
        if problem:
            raise InputError(f"{self._path}: {problem}", code="no_function")

    def __call__(self, case: Case) -> Answer:
        if self._pipe.closed:
            self._start()
        try:
            self._pipe.send(case)
            if not self._pipe.poll(self._seconds):
                raise NeverEnds(case, f"The function does not end within {self._seconds:g} s.")
            answer: Answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join(self._seconds)
            self.close()
            return f"The function crashes Python, with exit code {self._process.exitcode}."
        return answer

    def close(self) -> None:
        """End the process."""
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _serve(pipe: Any, path: Path, name: str) -> None:
    """Load a file's function, send any problem with that, and then answer each case."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what the file prints is no part of the result
    sys.path.insert(0, str(path.resolve().parent))
    sys.argv = [str(path)]
    try:
        names = runpy.run_path(str(path), run_name=path.stem)
    except (Exception, SystemExit) as error:
        pipe.send(f"running it raises {_described(error)}")
        return
    if not callable(function := names.get(name)):
        pipe.send(f"it has no function {name}")
        return
    pipe.send("")
    with suppress(EOFError, KeyboardInterrupt):
        case, call = pipe.recv(), caller_of(function)
        while True:
            pipe.send(call(case))
            case = pipe.recv()
