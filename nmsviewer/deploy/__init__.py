"""Settings as code or configuration for another stack, which keeps what they promise."""

from nmsviewer.deploy.exporting import Export, export, runnable
from nmsviewer.deploy.limitations import Refusal
from nmsviewer.deploy.targets import TARGETS, Target

__all__ = ["TARGETS", "Export", "Refusal", "Target", "export", "runnable"]
