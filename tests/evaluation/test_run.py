from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmsviewer import Settings, evaluate
from nmsviewer.evaluation import MatchStatus, Run, confusion_matrix, evaluator, match
from nmsviewer.evaluation.curves import MOST_POINTS
from nmsviewer.evaluation.metrics import DECAY_FLOOR, without_score_threshold
from nmsviewer.model import METHODS, Scoring
from nmsviewer.runtime.task import Cancelled, Task
from nmsviewer.suppression import suppress_dataset
from tests.evaluation.scenes import (
    UNSUPPRESSED,
    all_settings,
    awkward_dataset,
    every_box,
    in_small_chunks,
    scores,
    scorings,
    seeds,
)
from tests.scenes import dataset_of, generated_dataset

A, B = [0, 0, 10, 10], [50, 50, 60, 60]


def assert_same(evaluation, expected):
    notices = tuple(notice for notice in expected.notices if notice.code != "absent_class")
    assert (evaluation.metrics, evaluation.notices) == (expected.metrics, notices)
    np.testing.assert_equal(evaluation.per_class, expected.per_class)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=15)
@given(st.data(), seeds, scorings, scores, st.booleans())
def test_it_equals_evaluate_as_the_score_moves(method, draws, seed, scoring, score, split):
    dataset, run = awkward_dataset(seed, crowd=0.1, difficult=0.1), None
    first = draws.draw(all_settings([method]))
    for chosen in (first, replace(first, score=score)):
        earlier, run = run, Run(dataset, chosen, scoring)
        with in_small_chunks() if split else nullcontext():
            evaluation = run.evaluate_after(earlier)
        assert_same(evaluation, evaluate(dataset, chosen, **vars(scoring)))
        matrix, counts = confusion_matrix(run), evaluation.per_class
        assert np.array_equal(matrix.diagonal()[:-1], counts["tp"])
        assert np.array_equal(matrix.sum(axis=0)[:-1], counts["tp"] + counts["fp"])


def test_only_a_change_of_score_spares_the_suppression():
    dataset, runs = generated_dataset(1), [None]

    def suppressions(dataset=dataset, protocol="coco", **changes):
        with patch.object(evaluator, "suppress_dataset", wraps=suppress_dataset) as suppress:
            runs.append(Run(dataset, Settings(**changes), Scoring(protocol=protocol)))
            runs[-1].evaluate_after(runs[-2])
        return suppress.call_count

    assert suppressions() == 1
    assert suppressions(score=0.6) == suppressions(score=0, class_score={1: 0.7}) == 0
    assert suppressions(iou=0.6) == 1
    assert suppressions(iou=0.6, protocol="voc") == 1
    assert suppressions(generated_dataset(2), iou=0.6, protocol="voc") == 1


def test_a_cancelled_report_leaves_nothing_stale():
    dataset, changed = generated_dataset(1), Settings(iou=0.9)
    first, second = Run(dataset), Run(dataset, changed)
    first.evaluate_after(None)
    task = Task(lambda *_: task.cancel())
    with in_small_chunks(), task, pytest.raises(Cancelled):
        second.evaluate_after(first)
    assert_same(second.evaluate_after(first), evaluate(dataset, changed))


def test_all_scores_takes_in_logits_and_drops_the_thresholds_of_classes():
    dataset = dataset_of(([[*A, 2.0, 0], [*B, -3.0, 1]], [[*A, 0], [*B, 1]]))
    for ap_over, ap in (("kept", 0.5), ("all", 1)):
        report = Run(dataset, Settings(class_score={1: 0.5}), Scoring(ap_over=ap_over))
        assert report.evaluation.metrics["AP"] == ap


def test_decay_has_a_floor_unless_the_threshold_is_lower():
    assert without_score_threshold(Settings(method="soft-gaussian")).score == DECAY_FLOOR
    assert without_score_threshold(Settings(method="soft-gaussian", score=1e-5)).score == 1e-5


def textbook_curve(dataset, label):
    """Rows of score, precision, recall, envelope and F1, one for each score that counts."""
    outcome, truth = every_box(dataset), dataset.truth
    statuses = match(dataset, outcome, Scoring()).status
    objects = sum(label in (None, own) for own in truth.labels[~truth.ignored])
    rows, tps = [], 0
    for k in sorted(range(len(statuses)), key=lambda k: -outcome.scores[k]):
        if objects and label in (None, outcome.labels[k]) and statuses[k] != MatchStatus.IGNORED:
            tps += statuses[k] == MatchStatus.TP
            precision, recall = tps / (len(rows) + 1), tps / objects
            f1 = 2 * precision * recall / (precision + recall) if tps else 0
            rows.append([float(outcome.scores[k]), precision, recall, None, f1])
    rows = list({row[0]: row for row in rows}.values())  # no threshold parts equal scores
    best = 0
    for row in reversed(rows):
        row[3] = best = max(best, row[1])
    return np.array(rows).reshape(-1, 5)


def points_of(dataset, label):
    curve = Run(dataset, replace(UNSUPPRESSED, score=0.5), Scoring()).ranked.curve(label)
    return np.column_stack([curve.scores, curve.precision, curve.recall, curve.envelope, curve.f1])


@settings(max_examples=40)
@given(seeds, st.sampled_from([None, 0, 1, 2]))
def test_the_curve_equals_a_textbook_loop(seed, label):
    dataset = awkward_dataset(seed, crowd=0.1)
    with in_small_chunks():
        np.testing.assert_allclose(points_of(dataset, label), textbook_curve(dataset, label))


def test_a_long_curve_is_thinned_to_exact_points():
    dataset = generated_dataset(0, images=500, objects=10)
    untied = dataset.candidates.scores - np.linspace(0, 0.01, len(dataset.candidates), dtype="f4")
    dataset = replace(dataset, candidates=replace(dataset.candidates, scores=untied))
    thinned, whole = points_of(dataset, None).round(9), textbook_curve(dataset, None).round(9)
    assert MOST_POINTS / 4 < len(thinned) <= MOST_POINTS < len(whole)
    assert {*map(tuple, thinned)} <= {*map(tuple, whole)}
    assert np.array_equal(thinned[[0, -1]], whole[[0, -1]])
    assert thinned[:, 4].max() == whole[:, 4].max()
    assert 0 <= np.diff(thinned[:, 2]).min() <= np.diff(thinned[:, 2]).max() < 0.005


def test_very_many_classes_cost_no_matrix_until_it_is_asked_for():
    dataset = dataset_of(([[*A, 0.9, 7]], [[*A, 7]]), classes=100_000)
    assert Run(dataset, Settings(), Scoring()).evaluation.metrics["AP"] == 1


def test_a_class_without_objects_has_no_curve():
    report = Run(dataset_of(([[*A, 0.9, 1]], [[*A, 0]])), Settings(), Scoring())
    assert [len(report.ranked.curve(label).scores) for label in (None, 0, 1)] == [1, 0, 0]


def test_under_merge_the_curve_ends_at_the_metrics():
    dataset = dataset_of(([[0, 0, 10, 10, 0.9, 0], [0, 0, 90, 90, 0.01, 0]], [[0, 0, 10, 10, 0]]))
    report = Run(dataset, Settings(method="merge", overlap="ios"), Scoring())
    assert report.ranked.curve().recall.tolist() == [report.evaluation.metrics["recall"]] == [1]
    assert report.evaluation.metrics["AP"] == 1


def test_a_run_suppresses_once_for_its_outcome_matches_and_confusions():
    run = Run(generated_dataset(1))
    with patch("nmsviewer.evaluation.run.suppress_dataset", wraps=suppress_dataset) as suppress:
        assert len(run.kept) == len(run.outcome.keep) == len(run.matches.status)
        assert confusion_matrix(run).trace() == (run.matches.status == MatchStatus.TP).sum()
        assert run.changed(run.settings).outcome is run.outcome
    assert suppress.call_count == 1
