"""Inspect non-maximum suppression: what it keeps, what it removes, and what that costs."""

from importlib import import_module
from typing import TYPE_CHECKING

from nmsviewer.model import Fate, InputError, Outcome, Settings

__version__ = "0.2.0"

__all__ = [
    "Fate",
    "InputError",
    "Outcome",
    "Settings",
    "check",
    "detect",
    "draw",
    "evaluate",
    "explain",
    "export",
    "load",
    "sample",
    "show",
    "suppress",
    "sweep",
    "tune",
]

# Imported on first use, so that nobody waits for numba, or for readers, that they do not need.
_HOMES = {
    "check": "checking.function",
    "detect": "inference",
    "draw": "notebook.drawing",
    "evaluate": "evaluation",
    "explain": "diagnosis.explanation",
    "export": "deploy",
    "load": "io",
    "sample": "io",
    "show": "gui.app.launch",
    "suppress": "suppression",
    "sweep": "tuning.sweep",
    "tune": "deploy.tuning",
}

if TYPE_CHECKING:
    from nmsviewer.checking.function import check
    from nmsviewer.deploy import export
    from nmsviewer.deploy.tuning import tune
    from nmsviewer.diagnosis.explanation import explain
    from nmsviewer.evaluation import evaluate
    from nmsviewer.gui.app.launch import show
    from nmsviewer.inference import detect
    from nmsviewer.io import load, sample
    from nmsviewer.notebook.drawing import draw
    from nmsviewer.suppression import suppress
    from nmsviewer.tuning.sweep import sweep
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
