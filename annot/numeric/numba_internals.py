"""Every use of numba outside its documented interface.

If a release of numba removes something that is used here for speed, annot becomes slower and gives
the same results. If it removes a code generation helper, compilation fails with an exception. Each
item has a test in tests/numeric/test_numba_internals.py that names it.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import cgutils

# The minor versions on which `enable_fast_cache_loading` is tested. Others use numba's own loader.
FAST_LOADING_VERSIONS = {(0, 68)}


def filter_supported_options(**options: Any) -> dict[str, Any]:
    """Return those of the undocumented `numba.njit` `options` that this numba accepts."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}


# Kernels are never called through a C function pointer, and that wrapper takes time to compile.
KERNEL_OPTIONS = filter_supported_options(no_cfunc_wrapper=True)
# Helpers are not called from Python either. Reference counting would slow their inner loops.
HELPER_OPTIONS = filter_supported_options(
    no_cfunc_wrapper=True, no_cpython_wrapper=True, _nrt=False
)


def disable_literal_specialization(dispatcher: Any) -> None:
    """Stop numba from compiling `dispatcher` again for each constant that a kernel passes to it."""
    get_call_template = getattr(dispatcher, "get_call_template", None)
    if get_call_template and hasattr(numba.types, "unliteral"):
        dispatcher.get_call_template = lambda argument_types, *args, **kwargs: get_call_template(
            tuple(map(numba.types.unliteral, argument_types)), *args, **kwargs
        )


def enable_fast_cache_loading(dispatcher: Any, function: Callable) -> None:
    """Make `dispatcher` load the cached code of `function` without initializing the compiler.

    That initialization takes about 0.4 s, which is longer than many commands compute.
    """
    if tuple(numba.version_info[:2]) in FAST_LOADING_VERSIONS:
        dispatcher._cache = _define_fast_cache_class()(function)


@cache
def _define_fast_cache_class() -> type:
    from numba.core.caching import CompileResultCacheImpl, FunctionCache
    from numba.core.runtime import rtsys

    class CacheImplWithoutCallees(CompileResultCacheImpl):
        def reduce(self, result: Any) -> tuple:
            """Omit the callees' environments: only object mode reads them, and each imports."""
            *fields, _environments = super().reduce(result)
            return (*fields, ())

    class FastFunctionCache(FunctionCache):
        _impl_class = CacheImplWithoutCallees

        def load_overload(self, signature: Any, context: Any) -> Any:
            """Return the cached code for `signature` in the target `context`, or None."""
            rtsys.initialize(context)
            return self._load_overload(signature, context)

    return FastFunctionCache


def get_cache_directory(dispatcher: Any) -> Path | None:
    """Return the directory of the cache files of `dispatcher`, or None if it is not known."""
    try:
        return Path(dispatcher.stats.cache_path)
    except (AttributeError, TypeError):
        return None


def has_cpu_feature(context: Any, feature: str) -> bool:
    """Return whether the target `context` is known to compile for the LLVM CPU `feature`."""
    try:
        _triple, _cpu_name, features = context.codegen().magic_tuple()
        return f"+{feature}" in features.split(",")
    except (AttributeError, TypeError, ValueError):
        return False


def unpack_array(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """Return a proxy for the `data` pointer and the `shape` of an array in generated code.

    Args:
        context: numba's target context.
        builder: The LLVM IR builder.
        array_type: The numba type of the array.
        array: The LLVM value of the array.
    """
    return context.make_array(array_type)(context, builder, array)


def emit_stack_variable(builder: Any, llvm_type: Any) -> Any:
    """Return a pointer to a new variable of `llvm_type` in the function that `builder` emits."""
    return cgutils.alloca_once(builder, llvm_type)


def emit_range_loop(builder: Any, start: Any, stop: Any) -> Any:
    """Return a context in which `builder` emits the body of a loop from `start` to `stop` - 1.

    The `index` attribute of the context's value is the loop counter.
    """
    return cgutils.for_range(builder, stop, start=start)
