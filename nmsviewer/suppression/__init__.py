"""Non-maximum suppression that records the fate of every candidate."""

from nmsviewer.suppression.inputs import can_run, suits
from nmsviewer.suppression.pipeline import can_raise_score, raise_score, suppress, suppress_dataset

__all__ = ["can_raise_score", "can_run", "raise_score", "suits", "suppress", "suppress_dataset"]
