"""The sample that ships shows what its README says that it shows."""

import json

import numpy as np
import pytest
from PIL import Image

import nmsviewer as nv
from nmsviewer.diagnosis.remedies import remedies
from nmsviewer.evaluation import Run
from nmsviewer.io import load_source
from nmsviewer.io.common.files import resource, sample_source
from nmsviewer.model.geometry import box_iou

DEFAULT = nv.Settings()


@pytest.fixture(scope="module")
def sample():
    return load_source(sample_source())


def found(image, settings):
    """The objects that a kept box finds."""
    return set(np.flatnonzero(Run(image, settings).matches.found_by >= 0))


def names(image, labels):
    return sorted(image.classes.names[label] for label in labels)


def test_it_is_small_and_opens_without_a_warning(sample):
    files = [path for path in resource("sample").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 4_000_000
    assert sample.classes.names == ("orange", "lemon", "lime", "grapefruit")
    assert [notice.text for notice in sample.notices if notice.warning] == []
    assert np.diff(sample.candidates.offsets).all() and np.diff(sample.truth.offsets).all()
    for photo in json.loads(sample_source().truth.read_bytes())["images"]:
        with Image.open(sample_source().images / photo["file_name"]) as picture:
            assert picture.size == (photo["width"], photo["height"])


def test_on_the_photo_hundreds_of_boxes_collapse_to_one_for_each_slice(sample):
    photo = sample.image(0)
    assert photo.images[0].name == "1-citrus.jpg"
    assert 750 < (photo.candidates.scores > DEFAULT.score).sum() < 850
    well_placed = nv.evaluate(photo, DEFAULT, match_iou=0.85).metrics
    assert [well_placed[name] for name in ("kept", "tp", "fn")] == [17, 17, 0]


def test_soft_nms_recovers_slices_that_standard_nms_loses(sample):
    pairs = sample.image(1)
    standard, soft = found(pairs, DEFAULT), found(pairs, nv.Settings(method="soft-gaussian"))
    lost = set(range(len(pairs.truth))) - standard
    assert names(pairs, pairs.truth.labels[list(lost)]) == ["lemon", "lime", "orange"]
    assert standard < soft
    assert names(pairs, pairs.truth.labels[list(soft - standard)]) == ["lime", "orange"]


def test_one_slice_is_found_under_two_classes_until_classes_compete(sample):
    pairs = sample.image(1)
    boxes = pairs.candidates

    def doubled(settings):
        kept = nv.suppress(boxes.boxes, boxes.scores, boxes.labels, settings)
        on_object = box_iou(pairs.truth.boxes, kept.boxes) > 0.8
        return [names(pairs, kept.labels[row]) for row in on_object if row.sum() > 1]

    assert doubled(DEFAULT) == [["lemon", "lime"]]
    assert doubled(nv.Settings(classes="cross-class")) == []


def test_there_is_a_miss_to_blame_on_a_neighbour_and_a_remedy_for_it(sample):
    diagnosis = Run(sample.image(1), DEFAULT).diagnosis
    assert diagnosis.blames["neighbour"] == 2
    lost = np.flatnonzero(diagnosis.blame >= 0)[0]
    assert lost in found(sample.image(1), remedies(Run(sample, DEFAULT), 1, lost)[0].settings)


def test_the_rows_lose_slices_only_where_they_close_up(sample):
    rows = sample.image(2)
    lost = list(set(range(len(rows.truth))) - found(rows, DEFAULT))
    assert lost and (rows.truth.boxes[lost, 0] > 1350 / 2).all()


def test_the_readme_gives_the_detectors_real_figures(sample):
    metrics = nv.evaluate(sample, nv.Settings(score=0)).metrics
    readme = (resource("sample") / "README.md").read_text("utf-8")
    assert f"AP50 {metrics['AP50']:.2f} and AP {metrics['AP']:.2f}" in readme


def test_the_sample_prints_the_objects_that_count():
    assert repr(nv.sample()).endswith(" 149 objects, 7 more ignored>")
    assert repr(nv.sample().image(0)).startswith("<Dataset: 1 image, ")
