"""The kernel cache reuses machine code only for the source that it was compiled from."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from annot.numeric import kernel_cache, numba_internals
from tests.support.paths import REPOSITORY_ROOT
from tests.support.waiting import TIMEOUT_SECONDS

HELPER_SOURCE = """
from annot.numeric.jit import jit_inline

@jit_inline
def get_constant():
    return {}
"""
KERNEL_SOURCE = """
from annot.helper import get_constant
from annot.numeric.jit import jit_kernel

@jit_kernel
def call_helper():
    return get_constant()
"""
CALL_KERNEL = """
from annot.kernel import call_helper
print([call_helper(), sum(call_helper.stats.cache_hits.values())])
"""


def run_program(*command, **options):
    """Run `command`, which must succeed, and return its standard output."""
    return subprocess.check_output(command, text=True, timeout=TIMEOUT_SECONDS, **options)


def call_kernel(setup=""):
    """Return the kernel's result and its number of cache hits, in a new process."""
    return tuple(json.loads(run_program(sys.executable, "-B", "-c", setup + CALL_KERNEL)))


def list_cache_files():
    return set(Path().rglob("*.nb[ic]"))


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Create, in the working directory, annot's JIT modules and a kernel that inlines a helper."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    source, package = REPOSITORY_ROOT / "annot", tmp_path / "annot"
    shutil.copytree(
        source / "numeric", package / "numeric", ignore=shutil.ignore_patterns("__pycache__")
    )
    shutil.copy(source / "version.py", package)
    (package / "__init__.py").write_text("import annot.version")
    (package / "helper.py").write_text(HELPER_SOURCE.format(1))
    (package / "kernel.py").write_text(KERNEL_SOURCE)
    return package


@pytest.mark.parametrize("cache_directory", ["", "cache"])
def test_jit_kernel_recompiles_after_a_helper_changes(package, monkeypatch, cache_directory):
    monkeypatch.setenv("NUMBA_CACHE_DIR", cache_directory)
    assert call_kernel() == (1, 0)
    old_files = list_cache_files()
    assert old_files, "numba wrote no .nbi or .nbc file"
    assert all("__annot_" in path.name for path in old_files), (
        "numba no longer names cache files after __qualname__: every process recompiles"
    )
    assert call_kernel() == (1, 1)
    (package / "helper.py").write_text(HELPER_SOURCE.format(2))
    assert call_kernel() == (2, 0)
    assert len(list_cache_files()) == len(old_files)
    assert not list_cache_files() & old_files


@pytest.mark.slow
def test_jit_kernel_is_not_stale_if_numba_ignores_the_qualified_name(package):
    setup = "import numba.core.caching as c; c.CacheImpl.get_filename_base = lambda *_: 'fixed'"
    assert call_kernel(setup) == (1, 0)
    (package / "helper.py").write_text(HELPER_SOURCE.format(2))
    assert call_kernel(setup) == (2, 0)


def test_jit_kernel_caches_nothing_after_an_upgrade_of_a_running_process(package):
    upgrade = f"open('annot/helper.py', 'w').write({HELPER_SOURCE.format(2)!r})"
    assert call_kernel(f"import annot.helper; {upgrade}") == (1, 0)
    assert not list_cache_files()


def test_jit_kernel_runs_without_a_writable_cache_directory(package, monkeypatch):
    # A file in place of each directory makes it unwritable, even for root.
    (package / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(package / "__pycache__"))
    assert call_kernel() == (1, 0)
    assert not list_cache_files()


@pytest.mark.slow
def test_jit_kernel_leaves_the_users_numba_code_alone(package, monkeypatch, write_file):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "cache")
    write_file("user.py", "import numba\n@numba.njit(cache=True)\ndef get_one(): return 1")
    run_program(sys.executable, "-B", "-c", "import user; user.get_one()")
    program = """
import os, numba
def get_settings():
    return dict(os.environ), {k: v for k, v in vars(numba.config).items() if k.isupper()}
settings = get_settings()
from annot.kernel import call_helper
call_helper()
import user
user.get_one()
print(get_settings() == settings, sum(user.get_one.stats.cache_hits.values()))
"""
    assert run_program(sys.executable, "-B", "-c", program).split() == ["True", "1"]


def test_delete_obsolete_files_keeps_other_files_in_a_shared_directory(tmp_path, write_file):
    current_key, old_key = "__annot_" + "1" * 16, "__annot_" + "2" * 16
    expected = {write_file(name, "") for name in ("user.f-1.nbi", f"module.f{current_key}-1.nbi")}
    write_file(f"module.f{old_key}-1.nbi", "")
    kernel_cache._delete_obsolete_files(tmp_path, Path("annot/numeric"), current_key)
    assert set(tmp_path.iterdir()) == expected


@pytest.mark.slow
@pytest.mark.parametrize("cache_directory", ["", "cache"])
def test_reinstall_runs_the_changed_inlined_kernel(tmp_path, monkeypatch, cache_directory):
    monkeypatch.setenv("NUMBA_CACHE_DIR", cache_directory)
    checkout = tmp_path / "checkout"
    for name in ("annot", "sql", "schemas"):
        shutil.copytree(
            REPOSITORY_ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY_ROOT / name, checkout)
    run_program(sys.executable, "-m", "venv", "venv")
    python = tmp_path / "venv" / "bin" / "python"
    # The new environment gets the dependencies from this one, and annot from pip.
    (site_packages,) = tmp_path.glob("venv/lib/python*/site-packages")
    dependency_directories = [path for path in sys.path if path.endswith("-packages")]
    (site_packages / "dependencies.pth").write_text("\n".join(dependency_directories))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    program = """
import numpy as np
from annot.classifiers.forest.ranked_columns import _shuffle_rows
rows = np.arange(20)[None]
_shuffle_rows(rows, np.uint64(0))
print(rows[0].tolist())
"""

    def install_and_shuffle():
        options = ["-q", "--no-deps", "--no-compile", "--force-reinstall"]
        run_program(python, "-m", "pip", "install", *options, checkout)
        return json.loads(run_program(python, "-c", program))

    assert install_and_shuffle() != list(range(20))
    old_files = list_cache_files()
    assert old_files
    # Disable the swap in `swap_random_item`, which `_shuffle_rows` inlines from another file.
    module, swap = checkout / "annot/numeric/random.py", "= items[source], items[target]"
    assert swap in module.read_text()
    module.write_text(module.read_text().replace(swap, "= items[target], items[source]"))
    assert install_and_shuffle() == list(range(20))
    assert not list_cache_files() & old_files


@pytest.mark.slow
def test_jit_kernel_is_cached_on_a_numba_without_fast_loading(package):
    setup = "from annot.numeric import numba_internals as n; n.FAST_LOADING_VERSIONS.clear()"
    assert [call_kernel(setup), call_kernel(setup)] == [(1, 0), (1, 1)]
    (package / "helper.py").write_text(HELPER_SOURCE.format(2))
    assert call_kernel(setup) == (2, 0)


@pytest.mark.skipif(
    tuple(numba.version_info[:2]) not in numba_internals.FAST_LOADING_VERSIONS,
    reason="this numba is not in FAST_LOADING_VERSIONS, so commands start about 0.4 s later",
)
@pytest.mark.slow
def test_enable_fast_cache_loading_skips_compiler_initialization(package):
    call_kernel()
    script = CALL_KERNEL + "import sys; print('numba.np.arraymath' in sys.modules)"
    assert run_program(sys.executable, "-B", "-c", script).splitlines() == ["[1, 1]", "False"], (
        "Dispatcher._cache or FunctionCache.load_overload changed: start-up is slower"
    )
