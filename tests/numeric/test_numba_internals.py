"""The undocumented parts of numba that annot uses. A failure names the part that changed."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import numba
import pytest
from numba.core import cgutils
from numba.core.registry import cpu_target

from annot.numeric import numba_internals
from annot.numeric.jit import jit_helper
from tests.support.paths import REPOSITORY_ROOT
from tests.support.waiting import TIMEOUT_SECONDS


@pytest.mark.parametrize("option", ["_nrt", "no_cpython_wrapper", "no_cfunc_wrapper"])
def test_numba_accepts_the_undocumented_option(option):
    assert option in numba_internals.HELPER_OPTIONS, (
        f"numba.core.cpu.CPUTargetOptions has no {option}: kernels compile or run more slowly"
    )


def test_filter_supported_options_drops_unknown_options():
    assert numba_internals.filter_supported_options(no_such_option=True) == {}


def test_disable_literal_specialization_compiles_one_signature():
    @jit_helper
    def increment(value):
        return value + 1

    assert numba.njit(lambda: increment(1) + increment(2))() == 5
    assert increment.signatures == [(numba.int64,)], (
        "numba no longer types calls through Dispatcher.get_call_template: compilation is slower"
    )


def test_get_cache_directory_finds_the_directory():
    from annot.classifiers.set_bits import find_set_bits

    assert numba_internals.get_cache_directory(find_set_bits), (
        "Dispatcher.stats.cache_path is missing: kernels are recompiled in every process"
    )


def test_fallbacks_apply_if_numba_lacks_the_attributes():
    empty = SimpleNamespace()
    numba_internals.disable_literal_specialization(empty)
    assert not vars(empty)
    assert numba_internals.get_cache_directory(empty) is None
    assert not numba_internals.has_cpu_feature(empty, "avx512vbmi")


def test_numba_has_the_code_generation_helpers():
    for name in ("alloca_once", "for_range"):
        assert hasattr(cgutils, name), f"cgutils.{name} is missing: gather_bits cannot compile"
    assert hasattr(cpu_target.target_context, "make_array"), (
        "the target context has no make_array: SIMD loads and stores cannot compile"
    )


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="AVX-512 is an x86 extension")
@pytest.mark.slow
def test_has_cpu_feature_selects_the_avx512_gather():
    # The code is compiled but not run, so this CPU need not have the feature.
    program = """
import numba
from annot.numeric.simd import gather_bits, load, store

@numba.njit("void(uint8[:, ::1], int32[:, ::1])")
def gather(rows, vectors):
    store(vectors, 0, gather_bits(rows, 0, load(vectors, 0)))

print(gather.inspect_asm(gather.signatures[0]))
"""
    assembly = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=REPOSITORY_ROOT,
        env=os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "+avx512vbmi"},
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert "vpermb" in assembly, (
        "codegen().magic_tuple() no longer lists CPU features: forests are slower with AVX-512"
    )


def test_no_other_module_imports_numba_internals():
    pattern = re.compile(r"\bnumba\.(core|cpython|np|misc)\b")
    paths = (REPOSITORY_ROOT / "annot").rglob("*.py")
    assert [path.name for path in paths if pattern.search(path.read_text())] == [
        "numba_internals.py"
    ]
