"""`nmsviewer-gui`: the window without a console, for shortcuts and Open With on Windows."""

import io
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stderr

from nmsviewer import cli
from nmsviewer.cli import terminal
from nmsviewer.gui.app.alert import alert


def main(argv: Sequence[str] | None = None) -> int:
    """Run `nmsviewer view` and return its exit code. Show why it failed in a dialog."""
    terminal.accept_any_text()  # under pythonw.exe, the standard streams are None
    with redirect_stderr(told := io.StringIO()):
        try:
            code = cli.main(["view", *(sys.argv[1:] if argv is None else argv)])
        except Exception:
            traceback.print_exc()
            code = 1
    sys.stderr.write(told.getvalue())
    if code in (1, cli.BAD_INPUT):
        earlier, _, last = told.getvalue().strip().rpartition("\n")
        alert(last.removeprefix("nmsviewer: error: "), earlier)
    return code
