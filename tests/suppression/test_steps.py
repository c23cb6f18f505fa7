import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nmsviewer import Fate, InputError, Settings
from nmsviewer.model import METHODS
from nmsviewer.suppression.steps import Trace, can_step, decays_of
from tests import reference
from tests.scenes import dataset_of
from tests.suppression.awkward import awkward_cases, dataset_of_scenes

STEPPING = ["standard", "diou", "soft-linear", "soft-gaussian", "vote", "merge"]
PILE = dataset_of(([[0, 0, 10, 10, 0.9, 0], [0, 0, 10, 8, 0.8, 0], [0, 0, 10, 9, 0.7, 1]], []))


def textbook_queues(scene, settings):
    """Before each pick, the rows that wait and their scores."""
    queues = []

    def note(_, queue):
        queues.append({box.index: box.score for box in queue})

    reference.suppress(*scene, settings, note)
    return queues


@pytest.mark.parametrize("method", STEPPING)
def test_each_step_is_the_textbook_loops(method):
    for scene, settings in awkward_cases(25, method=method):
        image = dataset_of_scenes([scene])
        trace, rows = Trace(image, settings), image.candidates.ids
        queues = [*textbook_queues(scene, settings), {}]
        assert len(trace) == len(queues) - 1
        picks = []
        for step, before, after in zip(trace, queues, queues[1:], strict=False):
            picks.append(step.pick)
            assert (step.queue[0], step.kept.tolist()) == (step.pick, picks)
            assert list(zip(rows[step.queue], step.scores, strict=True)) == list(before.items())
            left = np.flatnonzero(~step.removes)[1:]
            assert dict(zip(rows[step.queue[left]], step.after[left], strict=True)) == after
            caused = trace.outcome.by[step.queue] == step.pick
            assert_array_equal(step.overlaps[caused], trace.outcome.overlap[step.queue[caused]])
        assert picks[: settings.max_det] == trace.outcome.keep.tolist()


def test_overlaps_are_nan_for_the_pick_and_where_classes_never_meet():
    apart, agnostic = (Trace(PILE, Settings(classes=mode)) for mode in ("per-class", "agnostic"))
    assert_array_equal(apart[0].overlaps, np.float32([np.nan, 0.8, np.nan]))
    assert_array_equal(agnostic[0].overlaps, np.float32([np.nan, 0.8, 0.9]))


def test_a_trace_indexes_like_a_list():
    trace = Trace(PILE, Settings())
    assert trace[-1].kept.tolist() == [0, 2]
    with pytest.raises(IndexError):
        trace[2]


def test_only_methods_that_pick_have_steps():
    assert [name for name in METHODS if can_step(Settings(method=name))] == STEPPING
    with pytest.raises(InputError, match="matrix"):
        Trace(PILE, Settings(method="matrix"))


@pytest.mark.parametrize("method", ["soft-linear", "soft-gaussian"])
def test_decays_are_the_textbook_loops(method):
    dropped = 0
    for scene, settings in awkward_cases(25, method=method):
        image = dataset_of_scenes([scene])
        rows = image.candidates.ids
        _, boxes = reference.suppress(*scene, settings)
        for candidate, row in enumerate(rows):
            decays = [(rows[by], *rest) for by, *rest in decays_of(image, settings, candidate)]
            assert decays == boxes[row].decays
            dropped += boxes[row].fate == Fate.DECAYED and len(decays) > 1
    assert dropped


def test_matrix_decays_once_and_hard_methods_never():
    [decay] = decays_of(PILE, Settings(method="matrix"), 1)
    assert decay == pytest.approx((0, 0.8, 0.8, 0.8 * np.exp(-0.64 / 0.5)))
    assert decays_of(PILE, Settings(method="matrix"), 0) == []
    assert decays_of(PILE, Settings(), 1) == []
