"""Spreading images over the cores. Compiled loops release the GIL, so threads do."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from nmsviewer.model.dataset import Dataset
from nmsviewer.runtime import task

SMALL = 30_000
"""Fewer boxes than this are done before other threads would be of use."""
CHUNK = 100_000
"""Boxes in a chunk: few enough to stay in a core's cache, and to report progress often."""
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_in_pool = ContextVar("in_pool", default=False)
_low_priority = threading.Event()


@contextmanager
def low_priority_workers() -> Iterator[None]:
    """Meanwhile, work goes to threads of low priority, so a window gets a core when it wants one.

    Only Linux needs it, and only there does `os.nice` apply to a single thread.
    """
    if sys.platform == "linux":
        _low_priority.set()
    try:
        yield
    finally:
        _low_priority.clear()


def map_images(
    function: Callable[[int, int], _Result], dataset: Dataset, what: str = "Images"
) -> list[_Result]:
    """Call `function(first, end)` on chunks of images that cover the dataset, results in order.

    There is always at least one chunk. Progress is reported as `what`, from the calling thread.
    """
    task.current().check()
    chunks = [] if _in_pool.get() else _balanced_chunks(dataset)
    if len(chunks) < 2:
        return [run_interruptibly(partial(function, 0, len(dataset)), len(dataset.candidates))]
    results = []
    finished = _on_pool([partial(function, first, end) for first, end in chunks])
    for result, (_, end) in zip(finished, chunks, strict=True):
        results.append(result)
        task.report(what, end, len(dataset))
    return results


def map_parts(function: Callable[[int], _Result], count: int, what: str) -> list[_Result]:
    """Call `function` on each number under `count`, and report the progress as `what`.

    Many parts get a core each. A few run in turn, so that each can spread its images over all.
    """

    def quietly(part: int) -> _Result:
        with task.without_progress():
            return function(part)

    jobs, results = [partial(quietly, part) for part in range(count)], []
    in_turn = count < 2 * CORES or _in_pool.get()
    for result in (job() for job in jobs) if in_turn else _on_pool(jobs):
        results.append(result)
        task.report(what, len(results), count)
    return results


def run_interruptibly(work: Callable[[], _Result], boxes: int) -> _Result:
    """Do `work` on so many boxes. Inside a compiled loop, the main thread would miss Ctrl-C."""
    if boxes < SMALL or threading.current_thread() is not threading.main_thread():
        return work()
    [result] = _on_pool([work])
    return result


def work_ahead(
    function: Callable[[_Item], _Result], items: Iterable[_Item], threads: int = 1
) -> Iterator[tuple[_Item, Future[_Result]]]:
    """Yield each item with its result to come, in order, while `threads` work on the next."""
    started: deque[tuple[_Item, Future[_Result]]] = deque()
    pool = ThreadPoolExecutor(threads, "nmsviewer-ahead")
    try:
        for item in items:
            started.append((item, pool.submit(function, item)))
            if len(started) > threads:
                yield started.popleft()
        yield from started
    finally:  # the collector may run this on any thread and under any lock, so it must not wait
        pool.shutdown(wait=False)


def _balanced_chunks(dataset: Dataset) -> list[tuple[int, int]]:
    load = dataset.candidates.offsets
    if dataset.truth is not None:
        load = load + dataset.truth.offsets
    if load[-1] < SMALL:
        return []
    count = CORES * -(-load[-1] // (CHUNK * CORES))
    ends = np.searchsorted(load, np.arange(1, count) * load[-1] // count)
    return list(pairwise(sorted({0, *ends.tolist(), len(dataset)})))


def _on_pool(jobs: Sequence[Callable[[], _Result]]) -> Iterator[_Result]:
    caller = task.current()
    futures: deque[Future[_Result]] = deque()
    try:
        pool = _pool(_low_priority.is_set())
        futures.extend(pool.submit(_as_part_of, caller, job) for job in jobs)
        while futures:
            while not futures[0].done():
                wait([futures[0]], timeout=0.1)  # an endless wait can miss Ctrl-C
            # Held here, a future that raises would keep all results alive through its traceback.
            yield futures.popleft().result()
    except KeyboardInterrupt:
        caller.cancel()
        raise
    finally:
        wait([future for future in futures if not future.cancel()])


def _as_part_of(caller: task.Task, job: Callable[[], _Result]) -> _Result:
    caller.check()
    _in_pool.set(True)
    part = task.Task(caller.on_progress)  # one Task cannot be entered by two threads
    part.stop = caller.stop
    with part:
        return job()


@cache
def _pool(low_priority: bool) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES, "nmsviewer-pool", _lower_priority if low_priority else None)


def _lower_priority() -> None:
    with suppress(OSError):  # a sandbox may forbid it
        os.nice(10)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads
