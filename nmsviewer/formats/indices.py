"""The number by which a model knows each class."""

from itertools import count

import numpy as np

from nmsviewer.formats.classes import loosely
from nmsviewer.formats.names import names_in_order
from nmsviewer.model import Dataset


def class_indices(dataset: Dataset) -> list[int]:
    """Each class's place in the file of names, or among the named classes, or else its id."""
    ids, names = dataset.classes.ids, dataset.classes.names
    if all(name == f"class {id}" for id, name in zip(ids, names, strict=True)):
        return list(ids)
    return _places_in_file(dataset) or list(range(len(ids)))


def _places_in_file(dataset: Dataset) -> list[int] | None:
    """The truth may have another order, or more classes: Roboflow adds a category 0."""
    if not (dataset.source and dataset.source.names):
        return None
    listed = [loosely(name) for name in names_in_order(dataset.source.names)]
    places = {name: place for place, name in enumerate(listed)}
    names = [loosely(name) for name in dataset.classes.names]
    detected = {names[label] for label in np.unique(dataset.candidates.labels)}
    if len(places) < len(listed) or not detected <= places.keys():
        return None
    spare = count(len(listed))
    return [places.pop(name) if name in places else next(spare) for name in names]
