from dataclasses import replace

import numpy as np
import pytest

from nmsviewer.evaluation import Run, evaluate
from nmsviewer.lessons.curves import ranked_list
from nmsviewer.model import Scoring, Settings
from tests.scenes import dataset_of, generated_dataset

EVERYTHING = Settings(method="none", score=0)


def rows_of(dataset):
    return ranked_list(Run(dataset, EVERYTHING, Scoring(protocol="voc")))


@pytest.mark.parametrize("seed", range(5))
def test_each_row_holds_the_metrics_of_the_list_that_ends_with_it(seed):
    dataset = generated_dataset(seed, classes=1)
    rows = rows_of(dataset)
    assert len(rows) == len(dataset.candidates) > 0
    for row, below in zip(rows, [*(row.score for row in rows[1:]), 0], strict=True):
        assert row.score == dataset.candidates.scores[row.candidate] >= below
        if below < row.score:
            cut = replace(EVERYTHING, score=below)
            voc, voc07 = (
                evaluate(dataset, cut, protocol=name, ap_over="kept").metrics
                for name in ("voc", "voc07")
            )
            assert (
                row.precision,
                row.recall,
                row.ap_all_points,
                row.ap_11_points,
            ) == pytest.approx((voc["precision"], voc["recall"], voc["AP"], voc07["AP"]))


def test_a_box_on_a_difficult_object_has_no_row():
    here, there = [0, 0, 10, 10], [50, 50, 60, 60]
    dataset = dataset_of(([[*here, 0.9, 0], [*there, 0.8, 0]], [[*here, 0], [*there, 0]]))
    dataset = replace(dataset, truth=replace(dataset.truth, difficult=np.array([True, False])))
    assert [(row.candidate, row.is_tp, row.recall) for row in rows_of(dataset)] == [(1, True, 1)]


def test_there_is_no_list_without_objects():
    dataset = dataset_of(([[0, 0, 10, 10, 0.9, 0]], []))
    assert rows_of(dataset) == rows_of(replace(dataset, truth=None)) == []
