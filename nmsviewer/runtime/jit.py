"""Compiling loops with numba, and caching them on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic

from nmsviewer.runtime.kernel_cache import KernelCache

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
