"""Commands for the user to type, in the spelling of this system's shells."""

import re
import shlex
import sys
from pathlib import Path

_PLAIN = re.compile(r"[\w+=:,./-]+", re.ASCII)


def quoted(word: str) -> str:
    """Return a word of a command as it is typed: `"my data"`.

    Double quotes suit sh, cmd.exe and PowerShell alike, and a report is read on any system.
    """
    if sys.platform == "win32":
        return _quoted_for_windows(word)
    if _PLAIN.fullmatch(word):
        return word
    return shlex.quote(word) if set(word) & set('"$`\\!') else f'"{word}"'


def _quoted_for_windows(word: str) -> str:
    if _PLAIN.fullmatch(word.replace("\\", "/")):
        return word
    if re.search(r"`|\$[\w{($?^:]", word):  # PowerShell would expand it, and no spelling suits both
        return "'{}'".format(word.replace("'", "''"))
    return '"{}"'.format(word.replace('"', '""'))


def install_command(packages: str) -> str:
    """Return the command that adds packages to the environment that nmsviewer runs in.

    A bare `pip` would usually be another environment's, since ours need not be activated.
    """
    python = Path(sys.executable)
    typed = quoted(str(python.with_name(python.name.replace("pythonw", "python"))))
    if Path(sys.prefix, "uv-receipt.toml").exists():  # `uv tool install` puts no pip there
        return f"uv pip install {packages} --python {typed}"
    if sys.platform == "win32" and typed.startswith(("'", '"')):  # PowerShell would only print it
        return f"pip --python {typed} install {packages}"
    return f"{typed} -m pip install {packages}"
