"""The records and tables that every other package passes around."""

from nmsviewer.model.arrays import Array
from nmsviewer.model.classes import Classes, ClassInfo
from nmsviewer.model.dataset import Candidates, Dataset, ImageInfo, Truth
from nmsviewer.model.goal import Goal
from nmsviewer.model.messages import Advice, AmbiguousInput, InputError, Notice, Option, Reading
from nmsviewer.model.methods import METHODS, PARAMETERS, Method, Parameter
from nmsviewer.model.origin import Origin
from nmsviewer.model.outcome import Fate, Outcome
from nmsviewer.model.settings import CLASS_MODES, OVERLAPS, PROTOCOLS, Scoring, Settings
from nmsviewer.model.source import Source

__all__ = [
    "CLASS_MODES",
    "METHODS",
    "OVERLAPS",
    "PARAMETERS",
    "PROTOCOLS",
    "Advice",
    "AmbiguousInput",
    "Array",
    "Candidates",
    "ClassInfo",
    "Classes",
    "Dataset",
    "Fate",
    "Goal",
    "ImageInfo",
    "InputError",
    "Method",
    "Notice",
    "Option",
    "Origin",
    "Outcome",
    "Parameter",
    "Reading",
    "Scoring",
    "Settings",
    "Source",
    "Truth",
]
