"""Ultralytics reads the labels that `export truth` writes."""

import shutil

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.cli import main
from tests.frameworks import framework


@pytest.mark.parametrize(("name", "truth"), [("dense", "instances.json"), ("aerial", "truth")])
def test_ultralytics_reads_every_object(data, tmp_path, name, truth):
    verify = framework("ultralytics.data.utils").verify_image_label
    # Ultralytics may write a JPEG again as it checks it.
    truth, images = (
        data / name / truth,
        shutil.copytree(data / name / "images", tmp_path / "images"),
    )
    flags = "--truth", truth, "--images", images, "-o", tmp_path / "labels"
    assert main(["export", "truth", *map(str, flags)]) == 0
    dataset = nv.load(None, truth=truth, images=images)
    for k, image in enumerate(dataset.images):
        file = tmp_path / "labels" / f"{image.path.stem}.txt"
        found = verify((str(image.path), str(file), "", False, len(dataset.classes), 0, 0, False))
        own = dataset.truth.part(k, k + 1)
        corners = own[~own.ignored].boxes.reshape(-1, 2, 2) / image.size
        assert found[1][:, 1:3] == pytest.approx(corners.clip(0, 1).mean(axis=1), abs=1e-5)
        assert np.shape(found[3])[1:] == ((4, 2) if name == "aerial" else ())
