"""Compiling loops with numba, and keeping each on disk under a digest of the code in it.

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
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys
from numba.extending import intrinsic
from platformdirs import user_cache_path

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Callers allocate every array, so numba need not count references, which would cost more than the
# overlaps do. Division follows IEEE, as in numpy: 0 / 0 is NaN, which passes no threshold.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile a loop that Python calls. It releases the GIL, and is cached on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    return cast(_Function, compiled)


def inlined(function: _Function) -> _Function:
    """Compile a part of a kernel. Only compiled code can call it."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(_Function, numba.njit(**options)(function))


def _bit_operation(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, bits: Any) -> Any:
        return bits(bits), lambda context, builder, _, values: emit(context, builder, values[0])

    return intrinsic(typed)


# One instruction each, for kernels. numba has no public form of either.
bit_count = _bit_operation(lambda _, builder, bits: builder.ctpop(bits))
trailing_zeros = _bit_operation(
    lambda context, builder, bits: builder.cttz(bits, context.get_constant(numba.boolean, False))
)


def cache_folder() -> Path:
    """Return the folder of compiled kernels: `NUMBA_CACHE_DIR`, or else the user's cache."""
    return Path(numba.config.CACHE_DIR or user_cache_path("nmsviewer", appauthor=False) / "kernels")


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One kernel's compiled forms, a file for each signature. numba's dispatcher calls this."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the saved kernel, or None if it must be compiled."""
        with suppress(Exception):  # a damaged file can raise anything
            saved = self._path(signature, context.codegen()).read_bytes()
            rtsys.initialize(context)
            return compiler.CompileResult._rebuild(context, *pickle.loads(saved))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save a compiled kernel. On a full or read-only disk, each start compiles it again."""
        path = self._path(signature, compiled.codegen)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")  # another process may be reading
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(serialize.dumps(compiled._reduce()))
            partial.replace(path)

    def _path(self, signature: Any, codegen: Any) -> Path:
        toolchain = sys.version, numba.__version__, np.__version__, codegen.magic_tuple()
        code = list(_describe_function(self._function, set()))
        described = repr((toolchain, numba.config.BOUNDSCHECK, _describe_types(signature), code))
        digest = hashlib.sha256(described.encode()).hexdigest()[:32]
        return cache_folder() / f"{self._function.__name__}-{digest}.kernel"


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
    if hasattr(value, "targetoptions"):  # a kernel, or an inlined part
        yield value.targetoptions
        yield from _describe_function(value.py_func, seen)
    elif inspect.isfunction(function := getattr(value, "_defn", value)):  # _defn: of an intrinsic
        yield from _describe_function(function, seen)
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
