"""Compiling loops with numba, in as little time as will do.

numba optimises each function and makes machine code of it, and then does so again in each caller.
Here that is done only for a whole kernel. Its parts stay plain Python functions, so the
interpreter can run a kernel that has not been compiled yet.
"""

import ctypes
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from nmsviewer.runtime import task
from nmsviewer.runtime.kernel_cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])
_interpreting = ContextVar("interpreting", default=False)


def kernel(function: _Function) -> _Function:
    """Compile a loop that Python calls. The loop releases the GIL, and is cached on disk."""
    compiled = _dispatcher(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return (function if _interpreting.get() else compiled)(*arguments)

    return cast(_Function, call)


def _dispatcher(function: Callable[..., Any]) -> Any:
    # Callers allocate every array, so numba need not count references, which would cost more than
    # the overlaps do. Division follows IEEE, as in numpy: 0 / 0 is NaN, which passes no threshold.
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(nogil=True, pipeline_class=_KernelCompiler, **options)(function)
    compiled._cache = KernelCache(function)
    return compiled


def is_cached(loop: Any) -> bool:
    """Return whether a `kernel` has been compiled on this computer, for any types."""
    return KernelCache(loop.__wrapped__).has_any()


@contextmanager
def interpreted() -> Iterator[None]:
    """Meanwhile, this thread runs kernels as plain Python: at once, and a thousand times slower."""
    token = _interpreting.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _interpreting.reset(token)


def inlined(function: _Function) -> _Function:
    """Let kernels call a function, as a part of themselves."""

    @cache
    def translated(argument_types: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.forceinline, flags.nrt, flags.error_model = True, False, "numpy"
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = _PartLibrary(cpu_target.target_context.codegen(), function.__name__)
        return compiler.compile_extra(*contexts, function, argument_types, None, flags, {}, library)

    def emit_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        part = translated(signature.args)
        context.add_linking_libs([part.library])
        return context.call_internal(builder, part.fndesc, signature, values)

    _teach_numba(function, lambda *given: translated(given).signature, emit_call)
    return function


class Deferred:
    """A part that few runs need, compiled by itself so that the kernels that call it need not be.

    Kernels call the part through a pointer, which `load` sets: so `load` comes first.
    """

    def __init__(self, function: Callable[..., Any], signature: Any) -> None:
        self.__wrapped__, self._signature = function, signature
        self._compiled, self._pointer = _dispatcher(function), ctypes.c_void_p()
        self._symbol = f"{function.__module__}.{function.__name__}"
        llvm.add_symbol(self._symbol, ctypes.addressof(self._pointer))
        _teach_numba(self, lambda *_: signature, self._emit_call)

    def __call__(self, *arguments: Any) -> Any:
        return self.__wrapped__(*arguments)

    def load(self) -> None:
        """Compile the part, or read it from the cache."""
        if not (self._pointer or _interpreting.get()):
            self._compiled.compile(self._signature.args)
            part = self._compiled.overloads[self._signature.args]
            self._pointer.value = part.library.get_pointer_to_function(part.fndesc.llvm_func_name)

    def _emit_call(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = signature.return_type, signature.args
        pointer_type = context.call_conv.get_function_type(*kinds).as_pointer()
        pointer = builder.load(context.get_c_value(builder, pointer_type, self._symbol))
        return context.call_conv.call_function(builder, pointer, *kinds, values)[1]


def _teach_numba(
    function: Callable[..., Any], signature_for: Callable[..., Any], emit: Callable[..., Any]
) -> None:
    """Tell numba the signature of a call of `function`, and how to emit the call's code."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, argument_types: Any, _: Any) -> Any:
            return signature_for(*map(types.unliteral, argument_types))

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(emit)


def bit_count(bits: Any) -> Any:
    """Return how many bits are set. In a kernel this is one instruction."""
    return int(bits).bit_count()


def trailing_zeros(bits: Any) -> Any:
    """Return the position of the lowest bit that is set. In a kernel this is one instruction."""
    return (int(bits) & -int(bits)).bit_length() - 1


def prefetch(array: Any, row: Any) -> None:
    """In a kernel, start to bring a row into the processor's cache, and do not wait for it."""


def _emit_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> None:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    offset = builder.mul(row, builder.extract_value(array.strides, 0))
    address = cgutils.pointer_add(builder, array.data, offset, cgutils.voidptr_t)
    arguments = [address, *map(cgutils.int32_t, (0, 3, 1))]  # to read, and keep, data
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments
    )


_teach_numba(prefetch, types.none, _emit_prefetch)
_teach_numba(bit_count, lambda bits: bits(bits), lambda _, code, __, bits: code.ctpop(*bits))
_teach_numba(
    trailing_zeros,
    lambda bits: bits(bits),
    lambda context, code, _, bits: code.cttz(*bits, context.get_constant(types.boolean, False)),
)


class _PartLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The LLVM code of an inlined part, which is neither optimised nor made into machine code."""

    def _optimize_functions(self, _: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The LLVM code of a kernel, which is optimised once all of its parts are linked in."""

    def _optimize_functions(self, _: Any) -> None:
        pass

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # unpacks the arguments: long, and run once
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """numba's compiler, writing into a `_KernelLibrary`."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        task.report("Compiling for this computer, only once", 0, 1)
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # or an eighth of the time goes on walking through the compiler's objects
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
