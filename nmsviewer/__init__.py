"""Inspect non-maximum suppression: what it keeps, what it removes, and what that costs."""

from nmsviewer.analysis.sweep import sweep
from nmsviewer.evaluation import evaluate
from nmsviewer.formats import load
from nmsviewer.gui.launch import show
from nmsviewer.model import Fate, InputError, Outcome, Settings
from nmsviewer.suppression import suppress

__version__ = "0.1.0"

__all__ = [
    "Fate",
    "InputError",
    "Outcome",
    "Settings",
    "evaluate",
    "load",
    "show",
    "suppress",
    "sweep",
]
