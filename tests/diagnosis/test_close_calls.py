from dataclasses import replace

import pytest

from nmsviewer.diagnosis.errors import CLOSE_CALLS, close_calls
from nmsviewer.evaluation import Run
from nmsviewer.model import CLASS_MODES, METHODS, Settings
from tests.diagnosis.misses import AWAY, HERE, awkward_dataset, iou, people


def calls_of(dataset, settings):
    dataset = replace(dataset, truth=None)
    return close_calls(Run(dataset, settings))


@pytest.mark.parametrize(
    ("row", "settings", "call"),
    [
        ([0, 0, 100, 53, 0.8, 0], {}, "above_iou"),
        ([0, 0, 100, 57, 0.8, 0], {}, None),
        ([0, 0, 100, 50, 0.8, 0], {}, "below_iou"),
        ([0, 0, 100, 43, 0.8, 0], {}, None),
        ([0, 0, 100, 48, 0.8, 1], {}, None),
        ([0, 0, 100, 68, 0.8, 1], {"classes": "cross-class"}, "below_iou"),
        ([0, 0, 100, 43, 0.8, 0], {"class_iou": {3: 0.4}}, "above_iou"),
        ([0, 76, 100, 126, 0.8, 0], {"overlap": "ios"}, "below_iou"),
        ([0, 0, 100, 48, 0.8, 0], {"method": "none"}, None),
        ([*AWAY, 0.28, 0], {}, "above_score"),
        ([*AWAY, 0.22, 0], {}, "below_score"),
        ([*AWAY, 0.58, 1], {"class_score": {7: 0.6}}, "below_score"),
        ([*HERE, 0.22, 0], {}, None),  # it would be suppressed anyway
    ],
)
def test_each_kind_of_close_call(row, settings, call):
    calls = calls_of(people([row, [*HERE, 0.9, 0]], []), Settings(**settings))
    assert [[*CLOSE_CALLS][cause] for cause in calls.cause] == [call] * bool(call)
    assert calls.row.tolist() == [0] * bool(call)
    if call and call.endswith("iou"):
        assert (calls.box.tolist(), calls.other_box.tolist()) == ([row[:4]], [HERE])


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"diou", "wbf"}))
@pytest.mark.parametrize("mode", CLASS_MODES)
def test_every_close_call_is_close(method, mode):
    settings = Settings(method=method, classes=mode, iou=0.4, cross_iou=0.4, score=0.5)
    calls = calls_of(awkward_dataset([*method.encode()], images=20), settings)
    assert len(calls)
    for k, cause in enumerate(calls.cause):
        side, _, threshold = [*CLOSE_CALLS][cause].partition("_")
        value = calls.score[k] if threshold == "score" else iou(calls.box[k], calls.other_box[k])
        gap = (value - getattr(settings, threshold)) * (1 if side == "above" else -1)
        decayed = METHODS[method].decays and (side, threshold) == ("above", "score")
        assert gap >= -1e-6 and (gap <= 0.05 + 1e-6 or decayed)
