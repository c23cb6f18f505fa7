"""Warnings about the input options: those that have no effect, and an encoding that was guessed."""

from collections.abc import Iterator

from nmsviewer.io.common.files import Decoder
from nmsviewer.model import Dataset, Notice, Source
from nmsviewer.model.classes import normalise_name
from nmsviewer.model.messages import Advice, Option
from nmsviewer.model.text import join_first


def no_effect(option: str, why: str) -> Notice:
    """Return the warning that an option changes nothing."""
    advice = Advice("Leave out {}.", Option(option))
    return Notice(f"An option has no effect: {why}.", True, code="no_effect", advice=advice)


def option_notices(
    source: Source, dataset: Dataset, decoder: Decoder, default_size_used: bool
) -> Iterator[Notice]:
    """Yield a warning for each option that changed nothing, and for each encoding guessed."""
    for role in ("truth", "candidates"):
        for option in (f"{role}_columns", f"{role}_units", f"{role}_names"):
            if getattr(source, option) and not getattr(source, role):
                yield no_effect(option, f"nothing is opened as the {role}")
    for option in () if source.candidates else ("head", "input_size"):
        if getattr(source, option):
            yield no_effect(option, "nothing is opened as the candidates")
    if source.image_size and not default_size_used:
        yield no_effect("image_size", "the size of every image is known from the files")
    if source.encoding and not decoder.legacy_files:
        yield no_effect("encoding", "all the text is Unicode")
    for encoding in () if source.encoding else dict.fromkeys(decoder.legacy_files.values()):
        paths = (path.name for path, taken in decoder.legacy_files.items() if taken == encoding)
        text = f"Text that is not Unicode was read as {encoding} ({join_first(paths)})."
        advice = Advice("If names look wrong, set {} to the right one.", Option("encoding"))
        yield Notice(text, warning=True, code="encoding_guessed", advice=advice)


def unused_names(names: list[str], dataset: Dataset) -> Iterator[Notice]:
    """Yield a warning if a file of names gave no class its name."""
    if names and not {*map(normalise_name, names)} & {*map(normalise_name, dataset.classes.names)}:
        yield no_effect("names", "no class has one of these names")
