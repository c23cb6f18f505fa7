from dataclasses import replace

import numpy as np

import nmsviewer as nv
from nmsviewer.diagnosis.review import sureness
from nmsviewer.evaluation import Run


def test_a_few_images_seldom_lose_more_on_the_whole_set_than_they_say(data):
    dataset = nv.load(data / "dense/yolov8n", truth=data / "dense/instances.json")
    best, random = nv.tune(dataset).settings, np.random.default_rng(0)

    def f1(score):
        return nv.evaluate(dataset, replace(best, score=score)).metrics["F1"]

    samples = (dataset.take(np.sort(random.choice(15, 3, replace=False))) for _ in range(10))
    found = [sureness(Run(sample, nv.Settings())) for sample in samples]
    assert sum(f1(best.score) - f1(one.score) <= one.loss for one in found) >= 8
    assert np.median([one.loss for one in found]) < 0.05
    assert sureness(Run(dataset, nv.Settings())).is_settled
