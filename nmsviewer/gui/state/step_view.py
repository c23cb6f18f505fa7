"""The step that the window shows."""

from nmsviewer.present.steps import StepView

__all__ = ["StepView"]
