"""The records and tables that every other package passes around."""

from nmsviewer.model.arrays import Array
from nmsviewer.model.boxes import Boxes, Candidates, Truth
from nmsviewer.model.classes import Classes, ClassInfo
from nmsviewer.model.dataset import Dataset, ImageInfo, Origin
from nmsviewer.model.goal import Goal
from nmsviewer.model.messages import Advice, AmbiguousInput, InputError, Notice, Option, Reading
from nmsviewer.model.methods import METHODS, PARAMETERS, Method, Parameter
from nmsviewer.model.options import CLASS_MODES, OPTIONS, OVERLAPS, PROTOCOLS
from nmsviewer.model.outcome import Fate, Outcome
from nmsviewer.model.settings import Scoring, Settings
from nmsviewer.model.source import Source

__all__ = [
    "CLASS_MODES",
    "METHODS",
    "OPTIONS",
    "OVERLAPS",
    "PARAMETERS",
    "PROTOCOLS",
    "Advice",
    "AmbiguousInput",
    "Array",
    "Boxes",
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
