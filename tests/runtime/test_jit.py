import os
import shutil
import subprocess
import sys

import pytest

from nmsviewer import suppress


def test_a_warm_start_does_not_set_up_the_compiler():
    suppress([[0, 0, 1, 1]] * 2, [1, 1])
    script = (
        "import sys, nmsviewer as nv;"
        "print(nv.suppress([[0, 0, 1, 1]] * 2, [1, 1]).keep, 'numba.np.linalg' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[0] False\n"


PART = """
from nmsviewer.runtime.jit import inlined

ADDED = {added}

@inlined
def part():
    return {returned} + ADDED
"""
LOOP = """
from nmsviewer.runtime.jit import kernel
from demo.parts.part import part

@kernel
def loop():
    return part()
"""


@pytest.fixture
def demo(tmp_path):
    """A package whose kernel inlines a part from another folder."""
    (tmp_path / "demo" / "parts").mkdir(parents=True)
    (tmp_path / "demo" / "parts" / "part.py").write_text(PART.format(returned=1, added=0))
    (tmp_path / "demo" / "loop.py").write_text(LOOP)
    return tmp_path


def start(demo, cache="cache"):
    """In a new process: what the kernel returns, and whether it came from the cache."""
    script = (
        "from demo.loop import loop; from numba.core.event import install_recorder\n"
        "with install_recorder('numba:compile') as compiled: print(loop(), +(not compiled.buffer))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(demo / cache)}
    output = subprocess.check_output([sys.executable, "-Bc", script], cwd=demo, env=environment)
    return tuple(map(int, output.split()))


@pytest.mark.parametrize("change", [{"returned": 2, "added": 0}, {"returned": 1, "added": 1}])
def test_a_change_to_an_inlined_part_or_its_constant_compiles_the_kernel_again(demo, change):
    assert start(demo) == (1, False)
    (demo / "demo" / "parts" / "part.py").write_text(PART.format(**change))
    assert start(demo) == (2, False)


def test_a_copy_of_the_code_in_another_folder_shares_the_cache(demo):
    start(demo)
    shutil.copytree(demo / "demo", demo / "copy" / "demo")
    assert start(demo / "copy", cache="../cache") == (1, True)


def test_a_damaged_cache_is_compiled_and_saved_again(demo):
    start(demo)
    [path] = demo.rglob("*.kernel")
    path.write_bytes(path.read_bytes()[:40])
    assert [start(demo), start(demo)] == [(1, False), (1, True)]


def test_a_part_checks_its_bounds_when_asked_to(demo):
    (demo / "demo" / "parts" / "part.py").write_text(
        PART.format(returned="numbers[5]", added=0).replace("part()", "part(numbers)")
    )
    (demo / "demo" / "loop.py").write_text(LOOP.replace("()", "(numbers)"))
    script = "import numpy; from demo.loop import loop; loop(numpy.zeros(9)[:2])"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(demo / "cache"), "NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run(
        [sys.executable, "-Bc", script], cwd=demo, env=environment, capture_output=True
    )
    assert b"IndexError" in done.stderr


def test_a_kernel_runs_where_the_cache_cannot_be_written(demo):
    (demo / "file").touch()
    assert start(demo, cache="file/cache") == (1, False)
