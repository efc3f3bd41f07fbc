"""Decorators that compile functions with numba.

Python code calls only `jit_kernel` functions. The other decorators are for functions that only
compiled code calls; their machine code is cached as part of each calling kernel.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import overload

from annot.numeric import numba_internals
from annot.numeric.kernel_cache import create_cached_dispatcher

Function = TypeVar("Function", bound=Callable)

# A cast for kernels, in which arithmetic on a signed and an unsigned integer would give a float.
to_int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]

_HELPER_OPTIONS = {"error_model": "numpy", **numba_internals.HELPER_OPTIONS}


def _create_helper_dispatcher(function: Callable, **options: Any) -> Any:
    dispatcher = numba.njit(**options, **_HELPER_OPTIONS)(function)
    numba_internals.disable_literal_specialization(dispatcher)
    return dispatcher


def jit_kernel(function: Function) -> Function:
    """Compile `function` on first use, release the GIL in it, and cache its machine code."""
    dispatcher = create_cached_dispatcher(function, nogil=True, **numba_internals.KERNEL_OPTIONS)
    numba_internals.disable_literal_specialization(dispatcher)
    return dispatcher


def jit_helper(function: Function) -> Function:
    """Compile `function` for calls from kernels only.

    Reference counting is off, so the function must not allocate or return an array. Division by
    zero follows NumPy and raises no exception.
    """
    return _create_helper_dispatcher(function)


def jit_inline(function: Function) -> Function:
    """Compile `function` as `jit_helper` does, and make LLVM inline it into every caller."""
    return _create_helper_dispatcher(function, forceinline=True)


def jit_macro(function: Function) -> Function:
    """Expand `function` in its caller before type inference, so that it may return array views."""
    return numba.njit(inline="always")(function)


def dispatch_on_first_argument(implementations: dict[type, Callable]) -> Callable:
    """Return a generic function for kernels, resolved at compile time by its first argument.

    Args:
        implementations: The `jit_inline` function to call for each `NamedTuple` class.
    """

    def call_implementation(*arguments: Any) -> Any:
        return implementations[type(arguments[0])](*arguments)

    def select_implementation(*arguments: Any) -> Callable:
        implementation = implementations[arguments[0].instance_class]
        return lambda *arguments: implementation(*arguments)

    options = {"forceinline": True, **_HELPER_OPTIONS}
    overload(call_implementation, jit_options=options, strict=False)(select_implementation)
    return call_implementation
