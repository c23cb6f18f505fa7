from contextlib import suppress

import pytest


def link(path, target):
    """Make a symbolic link and return it, or skip the test where the system makes none."""
    with suppress(OSError):
        path.symlink_to(target, target.is_dir())
    if not path.is_symlink():
        pytest.skip("Windows allows links only in developer mode, and Wine never does")
    return path
