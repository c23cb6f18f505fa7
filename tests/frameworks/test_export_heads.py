"""The code for Ultralytics runs the head that made the candidates, at their input size."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.model.defaults import starting_settings
from tests.frameworks.test_detect import checkpoint, photo  # noqa: F401


@pytest.mark.parametrize("name", ["rtdetr-l", "yolo26n"])
def test_the_code_keeps_our_boxes(checkpoint, photo, tmp_path, monkeypatch, name):  # noqa: F811
    shutil.copy(checkpoint(name), tmp_path / "best.pt")
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    shutil.copy(photo, "images")
    nv.detect("best.pt", "images", "found", input_size=(224, 192))
    dataset = nv.load("found")
    found = dataset.candidates
    score = float(np.unique(found.scores)[-41:-39].mean())
    exported = nv.export("ultralytics", replace(starting_settings(dataset), score=score), dataset)
    exec(exported.code, scope := {})
    ours = nv.suppress(found.boxes, found.scores, found.labels, exported.settings)
    assert len(ours.scores) > 10
    np.testing.assert_allclose(scope["results"][0].boxes.conf, ours.scores, atol=1e-3)
