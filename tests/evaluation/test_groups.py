from dataclasses import replace

import numpy as np

from nmsviewer import Settings, evaluate
from nmsviewer.evaluation import merge_groups
from nmsviewer.model import Classes
from nmsviewer.suppression import suppress_dataset
from tests.scenes import dataset_of, generated_dataset

A, B = [0, 0, 10, 10], [50, 50, 60, 60]
STREET = replace(
    dataset_of(([[*A, 0.9, 2], [*B, 0.8, 1]], [[*A, 0], [*B, 1]])),
    classes=Classes((3, 5, 8), ("pedestrian", "car", "rider")),
)


def test_a_group_is_evaluated_as_one_class():
    settings = Settings(groups=[[8, 3]])
    merged, merged_settings = merge_groups(STREET, settings)
    assert merged.classes == Classes((3, 5), ("pedestrian + rider", "car"))
    assert merged_settings == Settings()
    assert evaluate(STREET, settings).metrics["AP"] == 0.5
    assert evaluate(merged, merged_settings).metrics["AP"] == 1


def test_a_group_takes_the_thresholds_of_its_lowest_class():
    settings = Settings(groups=[[1, 3, 8]], class_score={3: 0.4, 5: 0.1, 8: 0.9}, class_iou={8: 0})
    assert merge_groups(STREET, settings)[1] == Settings(class_score={3: 0.4, 5: 0.1})


def test_groups_of_absent_classes_change_nothing():
    assert merge_groups(STREET, Settings(groups=[[1, 2], [5, 99]]))[0] is STREET


def test_it_keeps_the_same_boxes_and_needs_no_truth():
    dataset, settings = replace(generated_dataset(3), truth=None), Settings(groups=[[0, 2]])
    merged = suppress_dataset(*merge_groups(dataset, settings))
    assert np.array_equal(merged.keep, suppress_dataset(dataset, settings).keep)
    assert set(merged.labels.tolist()) == {0, 1}
