import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.diagnosis.dropouts import find_dropouts, find_flickers, recurrences
from nmsviewer.diagnosis.errors import list_errors
from nmsviewer.evaluation import Run
from nmsviewer.evaluation.causes import MISS_CAUSES
from nmsviewer.tuning.units import resampling_units
from tests.scenes import dataset_of
from tests.videos import write_passing

SETTINGS = nv.Settings(iou=0.45)


def test_a_person_is_suppressed_while_another_passes(tmp_path):
    dataset = nv.load(*write_passing(tmp_path))
    explanation = nv.explain(dataset, SETTINGS)
    assert +Counter(explanation.dropouts) == {"suppressed": 1, "low_score": 1}
    gaps = find_dropouts(Run(dataset, SETTINGS))
    assert [dataset.images[k].frame for k in gaps.image] == [10, 20]
    assert (dataset.truth.tracks[gaps.row].tolist(), gaps.frames.tolist()) == ([7, 3], [3, 1])


def test_without_truth_only_the_suppressed_box_is_pointed_to(tmp_path):
    dataset = nv.load(write_passing(tmp_path)[0])
    gaps = find_flickers(Run(dataset, SETTINGS))
    assert ([dataset.images[k].frame for k in gaps.image], gaps.frames.tolist()) == ([10], [3])
    assert dataset.candidates.boxes[gaps.row].tolist() == [[60, 36, 100, 90]]
    assert not len(find_flickers(Run(dataset, nv.Settings(iou=0.9))).row)


def test_a_box_that_stays_away_is_no_flicker(tmp_path):
    dataset = nv.load(write_passing(tmp_path, frames=12)[0])
    assert not len(find_flickers(Run(dataset, SETTINGS)).row)


@pytest.fixture
def sequences(tmp_path):
    """Two sequences that use the same track ids, with objects that come and go at random."""
    random, expected = np.random.default_rng(0), 0
    for name in ("a", "b"):
        gt, det, found = [], [], set()
        for frame in range(1, 46):
            for track in random.permutation(6)[: 6 if frame in (1, 45) else 5]:
                gt.append(f"{frame},{track},{track * 50},0,40,80,1,1,1\n")
                if frame == 45 or (frame > 1 and random.random() < 0.6):
                    det.append(f"{frame},-1,{track * 50},0,40,80,0.9,-1,-1,-1\n")
                    found.add((frame, track))
                else:
                    expected += (frame - 1, track) in found
        for role, rows in (("gt", gt), ("det", det)):
            (tmp_path / name / role).mkdir(parents=True)
            (tmp_path / name / role / f"{role}.txt").write_text("".join(rows))
    return nv.load(tmp_path, tmp_path), expected


def test_dropouts_stay_within_a_track_and_a_sequence(sequences):
    dataset, expected = sequences
    assert sum(nv.explain(dataset).dropouts.values()) == expected > 50


def test_frames_are_resampled_in_runs_and_photos_alone(sequences):
    assert np.bincount(resampling_units(sequences[0])).tolist() == [20, 20, 5, 20, 20, 5]
    box = {"boxes": [[0, 0, 9, 9]], "scores": [0.9], "labels": [0]}
    photos = nv.load([box] * 30, [{"boxes": box["boxes"], "labels": [0]}] * 30)
    assert resampling_units(photos).tolist() == list(range(30))
    assert nv.explain(photos).dropouts is None


def test_the_dropouts_of_mot20(data, capsys):
    folder = data / "video" / "frames-301-350"
    inputs = ["--candidates", str(folder / "yolox"), "--truth", str(folder / "gt.txt")]
    main(["explain", *inputs, "--iou", "0.45", "--json"])
    dropouts = json.loads(capsys.readouterr().out)["dropouts"]
    assert list(dropouts) == list(MISS_CAUSES)
    assert (sum(dropouts.values()), dropouts["suppressed"]) == (141, 62)
    main(["explain", *inputs, "--iou", "0.45"])
    assert ["Dropouts", "141"] in [line.split()[:2] for line in capsys.readouterr().out.split("\n")]


def test_a_false_box_that_flickers_in_one_place_recurs():
    poster, walker = [0, 0, 20, 40, 0.9, 0], lambda x: [x, 100, x + 20, 140, 0.8, 0]
    frames = [[poster, walker(0)], [walker(4)], [poster, walker(8)], [], [], [], [poster]]
    video = dataset_of(*((boxes, []) for boxes in frames))
    images = tuple(replace(image, frame=k + 1) for k, image in enumerate(video.images))
    video = replace(video, images=images)
    errors = list_errors(Run(video, nv.Settings()))
    assert recurrences(video, errors, errors.is_miss).tolist() == [0, 1, 1, 0, 1, 5]
