"""Keeping each compiled kernel on disk, under a digest of the code in it.

numba's own cache watches only a kernel's file, so it goes stale when an inlined part changes. It
also sets up the whole compiler before it loads anything, which takes half a second.
"""

import hashlib
import inspect
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import EnumMeta
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import caching, compiler, serialize
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys
from platformdirs import user_cache_path


def cache_folder() -> Path:
    """Return the folder of compiled kernels: `NUMBA_CACHE_DIR`, or else the user's cache."""
    return Path(numba.config.CACHE_DIR or user_cache_path("nmsviewer", appauthor=False) / "kernels")


def toolchain_digest(*more: object) -> str:
    """Return a digest of `more`, and of all but the source that decides the machine code."""
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name(), get_host_cpu_features()
    chosen = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    tools = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
    return hashlib.sha256(repr((processor, chosen, tools, more)).encode()).hexdigest()[:16]


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One kernel's compiled forms, a file for each signature. numba's dispatcher calls this."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the saved kernel, or None if it must be compiled."""
        with suppress(Exception):  # a damaged file can raise anything
            saved = self._path(signature).read_bytes()
            rtsys.initialize(context)
            return compiler.CompileResult._rebuild(context, *pickle.loads(saved))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save a compiled kernel. On a full or read-only disk, each start compiles it again."""
        path = self._path(signature)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")  # another process may be reading
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(serialize.dumps(compiled._reduce()))
            partial.replace(path)

    def has_any(self) -> bool:
        """Return whether the kernel is saved for any signature."""
        return any(cache_folder().glob(f"{self._name()}-*.kernel"))

    def _name(self) -> str:
        code = _describe_function(self._function, set())
        return f"{self._function.__name__}-{toolchain_digest(*code)}"

    def _path(self, signature: Any) -> Path:
        types = toolchain_digest(_describe_types(signature))
        return cache_folder() / f"{self._name()}-{types}.kernel"


def _describe_types(numba_type: Any) -> object:
    """Describe a signature. A named tuple's name alone would hide its fields and its module."""
    members = getattr(numba_type, "types", numba_type)
    if not isinstance(members, tuple):
        return str(numba_type)
    named = getattr(numba_type, "instance_class", None)
    return named, getattr(named, "_fields", None), [_describe_types(each) for each in members]


def _describe_function(function: Any, seen: set[Any]) -> Iterator[object]:
    """Yield all that decides a function's machine code: its bytecode, and the globals it names."""
    if function in seen:
        return
    seen.add(function)
    yield function.__module__, function.__qualname__, function.__defaults__
    names: list[str] = []
    for code in _code_objects(function.__code__):
        constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
        yield code.co_code, code.co_names, [each for each in constants if each != function.__doc__]
        names += code.co_names
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    package = function.__module__.partition(".")[0]
    for value in [*values, *(cell.cell_contents for cell in function.__closure__ or ())]:
        if not isinstance(value, ModuleType):
            yield from _describe_value(value, seen)
        elif value.__name__.partition(".")[0] == package:  # as in `shapes.overlap(...)`
            for name in filter(vars(value).__contains__, names):
                yield from _describe_value(vars(value)[name], seen)


def _describe_value(value: Any, seen: set[Any]) -> Iterator[object]:
    if inspect.isfunction(part := getattr(value, "__wrapped__", value)):  # inlined, or deferred
        yield from _describe_function(part, seen)
    elif isinstance(value, EnumMeta):
        yield dict(value.__members__)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.tolist()
    else:
        yield value, getattr(value, "_fields", None)


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and that of the comprehensions and functions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)
