"""Load a second model on the same images. This imports no Qt, so it runs before Qt starts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nmsviewer.evaluation.align import align
from nmsviewer.io import load_source
from nmsviewer.model import (
    AmbiguousInput,
    Candidates,
    Classes,
    Dataset,
    ImageInfo,
    InputError,
    Source,
)


@dataclass(frozen=True, eq=False)
class Models:
    """The datasets of A, the baseline, and of B: aligned, and each as it was read."""

    a: Dataset
    b: Dataset
    a_alone: Dataset
    b_alone: Dataset

    @classmethod
    def of(cls, a: Dataset, b: Dataset) -> Self:
        """Return the two aligned. B's notices gain those that only A has."""
        if {image.name for image in a.images}.isdisjoint(image.name for image in b.images):
            cause = "The two models cannot be compared: they have no image in common"
            raise InputError(cause, code="no_common_image")
        aligned_a, aligned_b = align(a, b)
        of_a = [replace(one, cause=f"A: {one.cause}") for one in a.notices if one not in b.notices]
        return cls(aligned_a, replace(aligned_b, notices=(*aligned_b.notices, *of_a)), a, b)

    @classmethod
    def load(cls, against: Source, b: Dataset) -> Self:
        """Load the model of `against` as A, with the truth, images and options of `b`."""
        return cls.of(load_beside(against, b), b)


def no_data(source: Source | None = None) -> Dataset:
    """Return what the window holds while no file is loaded: one blank image."""
    none = Candidates.ranked(np.zeros((0, 4)), np.zeros(0), np.zeros(0), np.zeros(2, np.int64))
    return Dataset((ImageInfo("", 0),), Classes((), ()), none, source=source)


def load_asking(source: Source) -> Dataset:
    """Load `source`. An `AmbiguousInput` then carries `source`, for a form to start from."""
    try:
        return load_source(source)
    except AmbiguousInput as question:
        question.source = source
        raise


def load_beside(model: Source, dataset: Dataset) -> Dataset:
    """Load the candidates of `model` with the truth, images and options of `dataset`."""
    return load_asking((dataset.source or Source()).with_model(model))


def model_names(a: Dataset, b: Dataset) -> tuple[str, str]:
    """Return names that tell A's model from B's, which are empty if no file names them."""
    of_a, of_b = a.source or Source(), b.source or Source()
    return of_a.model_name(of_b.candidates), of_b.model_name(of_a.candidates)
