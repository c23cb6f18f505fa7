"""`nmsviewer-gui` with no standard streams, as under pythonw.exe."""

import sys
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox

from nmsviewer.cli import launcher, view


@pytest.fixture
def launch(qapp, monkeypatch):
    """Returns the exit code, and the text and details of each dialog."""
    shown = []

    def dismiss(box):
        assert box.textFormat() == Qt.PlainText
        shown.append((box.text(), box.detailedText()))

    def launch(*words):
        with monkeypatch.context() as patch:
            patch.setattr(QMessageBox, "exec", dismiss)
            patch.setattr(sys, "stdout", None)
            patch.setattr(sys, "stderr", None)
            return launcher.main(words), shown

    return launch


def test_it_opens_a_folder(launch):
    assert launch("sample", "--screenshot", "window.png") == (0, [])
    assert Path("window.png").stat().st_size


def test_bad_input_is_shown_in_a_dialog(launch, cli):
    code, [(text, details)] = launch("橙子.json")
    assert (code, f"nmsviewer: error: {text}", details) == (2, cli.refusal("橙子.json"), "")


def test_so_is_a_crash_with_its_traceback(launch, monkeypatch):
    monkeypatch.setattr(view, "run", lambda _: 1 / 0)
    code, [(text, details)] = launch()
    assert (code, text) == (1, "ZeroDivisionError: division by zero")
    assert details.startswith("Traceback")
