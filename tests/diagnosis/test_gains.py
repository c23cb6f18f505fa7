import numpy as np
import pytest

from nmsviewer.diagnosis.explanation import explain
from nmsviewer.diagnosis.gains import gains_by_cause
from nmsviewer.evaluation import MatchStatus, Run, evaluate
from nmsviewer.evaluation.causes import FP, MISS
from nmsviewer.model import METHODS, PROTOCOLS, Scoring
from tests.diagnosis.misses import AWAY, HERE, awkward_dataset, awkward_settings, harder, people
from tests.evaluation.scenes import evaluate_outcome

POINTS = {"coco": np.linspace(0, 1, 101), "voc07": np.arange(11) / 10}


def textbook_ap(is_tp, objects, protocol):
    curve = [(sum(is_tp[: k + 1]) / objects, np.mean(is_tp[: k + 1])) for k in range(len(is_tp))]
    points = POINTS.get(protocol, [(k + 1) / objects for k in range(objects)])
    return np.mean([max((p for r, p in curve if r >= point), default=0) for point in points])


def textbook(run, miss_cause=None, fp_cause=None):
    """Return the mAP and recall with one cause mended."""
    dataset, truth, outcome, diagnosis = run.dataset, run.truth, run.outcome, run.diagnosis
    mended = [gt for gt, cause in enumerate(diagnosis.miss_cause) if cause == miss_cause]
    replaced = diagnosis.candidate[mended]
    rows = [
        (outcome.labels[k], outcome.scores[k], status == MatchStatus.TP)
        for k, status in enumerate(run.matches.status)
        if status == MatchStatus.TP
        or (
            status == MatchStatus.FP
            and diagnosis.fp_cause[k] != fp_cause
            and outcome.keep[k] not in replaced
        )
    ]
    for gt, k in zip(mended, replaced, strict=True):
        rows.append((truth.labels[gt], dataset.candidates.scores[k] if k >= 0 else -np.inf, True))
    rows.sort(key=lambda row: -row[1])
    counted, protocol = truth.labels[~truth.ignored].tolist(), run.scoring.protocol
    aps = [
        textbook_ap([tp for own, _, tp in rows if own == label], counted.count(label), protocol)
        for label in set(counted)
    ]
    return np.array([np.mean(aps), sum(tp for _, _, tp in rows) / len(counted)])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_gains_are_those_of_a_textbook_loop(method, protocol):
    seed = [*f"{method}{protocol}".encode()]
    dataset = harder(awkward_dataset(seed), seed)
    scoring = Scoring(protocol=protocol, eval_cap=100, clip=False, ap_over="kept")
    settings = awkward_settings(seed, method, "per-class")
    run = Run(dataset, settings, scoring)
    gains, before = gains_by_cause(run, run.diagnosis), textbook(run)
    metrics = evaluate_outcome(dataset, run.outcome, scoring).metrics
    assert before == pytest.approx([metrics.get("AP50", metrics["AP"]), metrics["recall"]])
    for name, cause in MISS.items():
        expected = textbook(run, miss_cause=cause) - before
        assert [*gains["misses"][name].values()] == pytest.approx(expected)
    for name, cause in FP.items():
        expected = textbook(run, fp_cause=cause) - before
        assert [*gains["false_positives"][name].values()] == pytest.approx(expected)


def test_without_objects_the_gains_are_undefined():
    image = people([[*HERE, 0.9, 0]], [])
    gains = explain(image).gains
    assert gains["false_positives"]["background"] == {"mAP": None, "recall": None}


def test_a_miss_that_ap_already_finds_gains_only_recall():
    gains = explain(people([[*HERE, 0.2, 0]], [[*HERE, 0]])).gains
    assert gains["misses"]["low_score"] == {"mAP": 0, "recall": 1}


def test_removing_a_false_positive_gains_what_evaluate_then_shows():
    faint, false, objects = [*HERE, 0.1, 0], [*AWAY, 0.9, 0], [[*HERE, 0]]
    before, after = people([false, faint], objects), people([faint], objects)
    gain = evaluate(after).metrics["AP50"] - evaluate(before).metrics["AP50"]
    assert explain(before).gains["false_positives"]["background"]["mAP"] == pytest.approx(gain)
    assert gain == pytest.approx(0.5)
