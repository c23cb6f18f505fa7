import numpy as np
import pytest

from nmsviewer import Settings
from nmsviewer.diagnosis.remedies import remedies_of_each
from nmsviewer.diagnosis.remedy_search import Reruns
from nmsviewer.evaluation import Run, run
from nmsviewer.model import Scoring
from tests.scenes import dataset_of, generated_dataset


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "soft-gaussian"}, {"method": "wbf"}, {"max_det": 3}, {"class_score": {1: 0.4}}],
    ids=str,
)
def test_a_rerun_has_the_matches_of_a_fresh_run(options):
    dataset, scoring = generated_dataset(1, images=12), Scoring(eval_cap=2)
    reruns = Reruns(Run(dataset, Settings(score=0.5, **options), scoring))
    for score in (0.3, 0.6, 0.05, 0.31, 0.05, 0.9, 0.5):
        settings = Settings(score=score, **options)
        expected = Run(dataset, settings, scoring).matches
        np.testing.assert_equal(vars(reruns.under(settings).matches), vars(expected))


def test_many_faint_objects_share_a_few_matchings(monkeypatch):
    boxes = [[20 * k, 0, 20 * k + 9, 9] for k in range(100)]
    scores = np.random.default_rng(0).permutation(100) / 500 + 0.04
    rows = [[*box, score, 0] for box, score in zip(boxes, scores, strict=True)]
    start, match, calls = Run(dataset_of((rows, [[*box, 0] for box in boxes]))), run.match, []
    monkeypatch.setattr(run, "match", lambda *inputs: calls.append(1) or match(*inputs))
    gains = [found[0].extra_tp for found in remedies_of_each(start, 0, range(100))]
    assert gains == [(scores >= score).sum() for score in scores]
    assert len(calls) < 20
