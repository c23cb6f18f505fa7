"""Printed commands, run in each shell that this machine has."""

import json
import shutil
import subprocess
import sys

import pytest

from nmsviewer.model.shell import install_command, quoted

WORDS = ["plain", "0.10,2", "my data", r"C:\data\val", r"D:\my data\a.json", r"\\server\c$\val"]
WORDS += ["Tom's", "a&b (2)", "F1>=0.5", "@home", "50%", "a;b", "橙子", "#1", "a^b"]


def as_received(shell, words, folder):
    """Return the arguments that a program gets when `words` are typed after its name."""
    (folder / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    line = f'"{sys.executable}" echo.py {" ".join(map(quoted, words))}'
    if shell.startswith("p"):
        (folder / "line.ps1").write_text(f"& {line}", "utf-8-sig")
        line = [shell, "-NoProfile", "-ExecutionPolicy", "Bypass", "-File", "line.ps1"]
    done = subprocess.run(line, shell=shell == "system", cwd=folder, capture_output=True)
    return json.loads(done.stdout)


def test_the_systems_shell_passes_each_word_on(tmp_path):
    """That is cmd.exe on Windows, and sh elsewhere."""
    words = [*WORDS, 'a "b", c', *([] if sys.platform == "win32" else ["$HOME", "`x`", "a!"])]
    assert as_received("system", words, tmp_path) == words


@pytest.mark.skipif(not shutil.which("pwsh"), reason="needs PowerShell")
def test_powershell_takes_the_spelling_for_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    words = [*WORDS, 'a "b", c', "$HOME's", "`x`"]
    assert as_received("pwsh", words, tmp_path) == words


def test_packages_go_into_our_own_environment(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "pythonw.exe")
    assert install_command("av") == "python.exe -m pip install av"
    (tmp_path / "uv-receipt.toml").touch()
    assert install_command("av") == "uv pip install av --python python.exe"
