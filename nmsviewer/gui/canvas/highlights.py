"""The colour of a suppressor."""

from nmsviewer.present.looks import SUPPRESSOR

__all__ = ["SUPPRESSOR"]
