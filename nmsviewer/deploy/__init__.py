"""Settings as code or configuration for another stack, which keeps what they promise."""

from nmsviewer.deploy.exporting import Export, export, runnable
from nmsviewer.deploy.targets import TARGETS, Refusal, Target

__all__ = ["TARGETS", "Export", "Refusal", "Target", "export", "runnable"]
