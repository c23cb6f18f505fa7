"""Loading on trial, for the Open sheet: each question gets its likeliest answer, to look at."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nmsviewer.io import load_source
from nmsviewer.io.readers.base import Samples
from nmsviewer.io.readers.layouts import SHAPE_COLUMNS
from nmsviewer.model import AmbiguousInput, Dataset, InputError, Source

_MOST_QUESTIONS = 8


class Question(NamedTuple):
    """Something that loading asked, with each answer as a change to the source."""

    cause: str
    answers: dict[str, dict[str, Any]]
    """By its description, the fields of the source that each answer sets."""
    before: dict[str, Any]
    """What those fields were when the question was asked."""

    @classmethod
    def of(cls, asked: AmbiguousInput, source: Source) -> "Question":
        """Return the question that loading `source` raised."""
        was = vars(source)
        fields = {k for one in asked.readings for k, v in vars(one.source).items() if v != was[k]}
        answers = {
            one.description: {name: vars(one.source)[name] for name in fields}
            for one in asked.readings
        }
        return cls(asked.cause, answers, {name: was[name] for name in fields})

    @property
    def moves_boxes(self) -> bool:
        """Whether the answers can be told apart by where the boxes lie."""
        places = {
            tuple(_placing(name, value) for name, value in answer.items())
            for answer in self.answers.values()
        }
        return len(places) > 1

    def answer_in(self, source: Source) -> str | None:
        """Return the description of the answer that `source` holds, if it holds one."""
        held = (text for text, own in self.answers.items() if own.items() <= vars(source).items())
        return next(held, None)


def _placing(option: str, value: Any) -> object:
    """Return the part of an option's value that bears on where the boxes lie."""
    if option.endswith("columns"):
        names = (value or "").split()
        return tuple((k, name) for k, name in enumerate(names) if name in SHAPE_COLUMNS)
    return value if option.endswith(("head", "size")) else None


@dataclass
class Trial:
    """What came of loading a source."""

    source: Source
    """The source, with the first answer to each of `questions`."""
    questions: list[Question] = field(default_factory=list)
    samples: Samples = field(default_factory=dict)
    dataset: Dataset | None = None
    """What was loaded. After an `error`, it is the photos alone, if they can be read."""
    error: InputError | None = None


def try_loading(source: Source) -> Trial:
    """Load `source`, and take the first answer to each question that has answers."""
    trial = Trial(source)
    while True:
        trial.samples = {}
        try:
            trial.dataset = load_source(trial.source, samples=trial.samples)
            return trial
        except InputError as error:
            may_go_on = len(trial.questions) < _MOST_QUESTIONS
            if not (isinstance(error, AmbiguousInput) and error.readings and may_go_on):
                trial.error = error
                break
            trial.questions.append(Question.of(error, trial.source))
            trial.source = error.readings[0].source
    with suppress(InputError):
        trial.dataset = load_source(Source(images=source.images))
    return trial
