"""`only_classes` and `clip` equal evaluating data from which the same was removed by hand."""

from dataclasses import replace

import numpy as np
import pytest

from nmsviewer import Settings, evaluate, sweep
from nmsviewer.suppression import suppress_dataset
from tests.scenes import dataset_of, generated_dataset


def rows_of(dataset, settings):
    """Each image's kept boxes and objects, as `dataset_of` takes them."""
    for image in map(dataset.image, range(len(dataset))):
        kept = suppress_dataset(image, settings)
        yield (
            np.column_stack([kept.boxes, kept.scores, kept.labels]),
            np.column_stack([image.truth.boxes, image.truth.labels]),
        )


@pytest.mark.parametrize("seed", range(3))
def test_only_classes_leaves_the_others_out_of_nms_and_of_every_metric(seed):
    dataset, settings = generated_dataset(seed), Settings(classes="agnostic", max_det=3)
    everything = rows_of(dataset, Settings(method="none", score=0))
    by_hand = dataset_of(*([rows[rows[:, -1] != 1] for rows in image] for image in everything))
    only = replace(settings, only_classes=[0, "class 2"])
    expected = evaluate(by_hand, settings).metrics
    assert evaluate(dataset, only).metrics == expected != evaluate(dataset, settings).metrics
    assert sweep(dataset, only, scores=[0.25], ious=[0.5]).metrics["F1"] == expected["F1"]


@pytest.mark.parametrize("protocol", ["coco", "voc"])
def test_clip_comes_after_nms_and_only_where_the_size_is_known(protocol):
    dataset = generated_dataset(1, images=12)
    images = [replace(i, size=(130, 150) if i.id else None) for i in dataset.images]
    dataset, rows = replace(dataset, images=tuple(images)), list(rows_of(dataset, Settings()))
    for table in (table for image in rows[1:] for table in image):
        table[:, :4] = table[:, :4].clip(0, [130, 150] * 2)
    expected = evaluate(dataset_of(*rows), Settings(method="none"), protocol=protocol).metrics
    clipped = evaluate(dataset, protocol=protocol, clip=True, ap_over="kept").metrics
    grid = sweep(dataset, scores=[0.25], ious=[0.5], protocol=protocol, clip=True).metrics
    unclipped = evaluate(dataset, protocol=protocol, clip=False, ap_over="kept").metrics
    for name in ("tp", "fp", "AP"):
        assert grid[name] == clipped[name] == pytest.approx(expected[name])
    assert clipped["AP"] != unclipped["AP"]
