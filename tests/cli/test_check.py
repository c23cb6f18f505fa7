"""Checking someone's NMS. The wrong ones are a student's NumPy loop with one line changed."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.gui.app.application import wait_until_idle

RIGHT = """
import numpy as np

def nms(boxes, scores, iou):
    x1, y1, x2, y2 = boxes.T
    areas = (x2 - x1) * (y2 - y1)
    order = scores.argsort()[::-1]
    keep = []
    while order.size:
        i, rest = order[0], order[1:]
        keep.append(i)
        w = np.maximum(0, np.minimum(x2[i], x2[rest]) - np.maximum(x1[i], x1[rest]))
        h = np.maximum(0, np.minimum(y2[i], y2[rest]) - np.maximum(y1[i], y1[rest]))
        overlap = w * h / (areas[i] + areas[rest] - w * h)
        inds = np.where(overlap <= iou)[0]
        order = order[inds + 1]
    return keep
"""
WRONG = [
    ("no_clamp", "np.maximum(0, ", "("),
    ("lost_plus_one", "inds + 1", "inds"),
    ("sorted_upwards", "[::-1]", ""),
    ("not_sorted", "scores.argsort()[::-1]", "np.arange(len(scores))"),
    ("xywh", "    areas =", "    x2, y2 = x1 + x2, y1 + y2\n    areas ="),
    ("wrong_union", " - w * h)", ")"),
    ("wrong_union", "(areas[i] + areas[rest] - w * h)", "np.minimum(areas[i], areas[rest])"),
    ("extra_pixel", "    areas =", "    x2, y2 = x2 + 1, y2 + 1\n    areas ="),
    ("reversed_test", "<= iou", "> iou"),
    ("sorted_positions", "return keep", "return (-scores).argsort().argsort()[keep]"),
    (
        "removed_boxes_suppress",
        "order = order[inds + 1]\n    return keep",
        "order = rest\n        keep += [~k for k in rest[overlap > iou]]\n"
        "    return [k for k in keep if k >= 0 and ~k not in keep]",
    ),
    (None, "<= iou", "<= 0.5"),
    (None, "while order.size:", "while order.size > 1:"),
    (None, "np.maximum(y1[i]", "np.minimum(y1[i]"),
    ("whole_pixels", "boxes.T", "boxes.astype(int).T"),
    (None, "boxes.T", "boxes.clip(0).T"),
    (None, "return keep", "return [k for k in keep if scores[k] > 0.05]"),
]


def written(old="", new=""):
    assert old in RIGHT
    Path("mine.py").write_text(RIGHT.replace(old, new))
    exec(RIGHT.replace(old, new), names := {})
    return names["nms"]


def opencv(boxes, scores, iou):
    xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    return cv2.dnn.NMSBoxes(xywh.tolist(), scores.tolist(), 0, iou)


@pytest.mark.parametrize(("mistake", "old", "new"), WRONG)
def test_a_wrong_nms_is_caught_on_a_few_boxes_and_its_mistake_named(mistake, old, new):
    function = written(old, new)
    result = nv.check(function)
    assert (result.ok, result.mistake) == (False, mistake) and len(result.boxes) <= 4
    case = result.boxes, result.scores, result.iou
    with np.errstate(all="ignore"):
        assert sorted(function(*case)) == sorted(result.kept) != sorted(opencv(*case))
    assert sorted(result.expected) == sorted(opencv(*case))


def test_right_ones_pass_whatever_their_conventions():
    def as_mask(boxes, scores, iou):
        return np.isin(np.arange(len(scores)), opencv(boxes, scores, iou))

    for function in (opencv, as_mask, written(), written("<= iou", "< iou")):
        result = nv.check(function)
        assert result.ok and result.boxes is None, result


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("return keep", "return boxes[keep]", "and not the indices"),
        ("return keep", "pass", "returns None"),
        ("return keep", "return [k + 1 for k in keep]", "the index 1, of 1 box"),
        ("keep = []", "keep = [scores.argmax()][:0]", "It was given no boxes"),
        ("inds + 1", "inds + 2", "raises IndexError"),
    ],
)
def test_an_answer_that_is_no_list_of_indices_is_described(old, new, words):
    result = nv.check(written(old, new))
    assert words in result.summary and "<svg" in result.draw().svg()


def test_a_hard_coded_threshold_is_not_shown_at_that_very_iou():
    for test in ("<= 0.5", "< 0.5"):
        assert "IoU is 0.50" not in nv.check(written("<= iou", test)).summary


def test_a_failure_on_real_candidates_is_shrunk(sample):
    result = nv.check(opencv, sample, nv.Settings(score=0.1, iou=0.6))
    assert result.ok and "weaker test" in result.summary
    result = nv.check(written("np.maximum(0, ", "("), sample, nv.Settings(iou=0.6))
    assert (len(result.boxes), result.iou, result.mistake) == (2, 0.6, "no_clamp")
    assert "no better box that is kept may suppress it" in result.summary


def test_a_failure_opens_in_the_step_through(qapp):
    result = nv.check(written(" - w * h)", ")"))
    window = result.show(block=False)
    wait_until_idle(window)
    now = window.state.now
    window.close()
    assert now.stepping and now.message.text == result.summary
    assert len(now.result.outcome.keep) == 1 < len(result.kept)


def test_the_command_passes_fails_and_draws(cli):
    written("keep = []", "keep = []; print('debugging')")
    assert cli.json("check mine.py:nms sample")["ok"]
    written("inds + 1", "inds")
    for _ in range(2):  # the second picture replaces the first
        code, out, _ = cli.run("check mine.py:nms -o wrong.svg")
        assert code == 1 and "order[inds + 1]" in out
    assert "box 0" in Path("wrong.svg").read_text()


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ("order = order", "does not end within 1 s"),
        ("__import__('os')._exit(7)", "exit code 7"),
        ("order = ordre", "(mine.py, line 16)"),
    ],
)
def test_the_command_outlives_the_function(cli, new, words):
    written("order = order[inds + 1]", new)
    code, out, _ = cli.run("check mine.py:nms --timeout 1")
    assert code == 1 and words in out


def test_bad_arguments_are_refused(cli):
    written()
    assert "no function other" in cli.refusal("check mine.py:other")
    assert "no such file" in cli.refusal("check absent.py:nms")
    assert "my_nms.py:nms" in cli.refusal("check mine.py")
    assert "--iou" in cli.refusal("check mine.py:nms --iou 0.3")
    assert "only with standard" in cli.refusal("check mine.py:nms sample --method diou")
    Path("mine.py").write_text("def nms(:")
    assert "SyntaxError" in cli.refusal("check mine.py:nms")


def keep_with(function, sample, iou=0.5, cut=float, digits=6):
    """Write what a program would: `function` on each class of each image, as COCO results."""
    rows = []
    for k, info in enumerate(sample.images):
        found = sample.image(k).candidates
        for label, class_id in enumerate(sample.classes.ids):
            own = found[(found.labels == label) & (found.scores > 0.25)]
            for i in function(own.boxes, own.scores, iou):
                box, score = [*map(cut, own.exact_xywh[i])], round(float(own.scores[i]), digits)
                rows.append(
                    {"image_id": info.id, "category_id": class_id, "bbox": box, "score": score}
                )
    Path("theirs.json").write_text(json.dumps(rows))
    return rows


def verdict(cli, flags=""):
    code, out, err = cli.run("check sample --kept theirs.json --json", flags)
    assert code in (0, 1), err
    assert json.loads(out)["ok"] == (code == 0)
    return json.loads(out)


def test_a_programs_boxes_pass_even_if_they_are_rounded(cli, sample):
    for rounding in ({}, {"cut": int, "digits": 2}):
        keep_with(opencv, sample, **rounding)
        assert verdict(cli)["ok"]
    assert not verdict(cli, "--max-det 5")["ok"]


def test_another_threshold_or_a_usual_mistake_explains_a_programs_boxes(cli, sample):
    keep_with(opencv, sample, iou=0.45)
    assert "--iou 0.45 would keep" in verdict(cli)["summary"]
    assert verdict(cli, "--iou 0.45")["ok"]
    keep_with(written(" - w * h)", ")"), sample)
    result = verdict(cli)
    assert (result["mistake"], len(result["boxes"])) == ("wrong_union", 2)


def test_boxes_cut_before_nms_are_not_taken_for_the_extra_pixel(cli, sample):
    keep_with(written("boxes.T", "np.trunc(boxes).T"), sample, iou=0.45)
    result = verdict(cli, "--iou 0.45")
    assert "cut to whole pixels" in result["summary"] and result["mistake"] != "extra_pixel"


@pytest.mark.parametrize("mistake", ["no_clamp", "removed_boxes_suppress"])
def test_the_boxes_shown_are_enough_to_repeat_a_programs_mistake(cli, sample, mistake):
    function = written(*next(change for name, *change in WRONG if name == mistake))
    keep_with(function, sample, iou=0.45)
    result = verdict(cli, "--iou 0.45")
    case = np.array(result["boxes"]), np.array(result["scores"]), 0.45
    assert result["mistake"] == mistake
    assert sorted(function(*case)) == result["kept"] != sorted(opencv(*case))


def test_causes_that_fit_equally_are_all_listed_and_none_is_named(cli):
    row = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 90, 90], "score": 0.971}
    other = row | {"category_id": 2, "score": 0.968}
    Path("all.json").write_text(json.dumps([row, other, row | {"score": 0.969}]))
    Path("theirs.json").write_text(json.dumps([row, other, row | {"score": 0.969}]))
    result = json.loads(cli.run("check --candidates all.json --kept theirs.json --json").out)
    assert result["mistake"] is None and "(2) The" in result["summary"]
    assert "keeps box 1 (" in result["summary"] and "which box 0 (" in result["summary"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows[1:], "drops"),
        (lambda rows: [row for row in rows if row["image_id"] != rows[0]["image_id"]], "drops"),
        (lambda rows: [*rows, rows[0]], "more than once"),
        (lambda rows: [rows[0] | {"bbox": [1, 2, 300, 400]}, *rows[1:]], "none of our candidates"),
    ],
)
def test_one_wrong_row_is_found(cli, sample, change, words):
    Path("theirs.json").write_text(json.dumps(change(keep_with(opencv, sample))))
    summary = verdict(cli)["summary"]
    assert summary.startswith("1 of 6 images") and words in summary


@pytest.mark.parametrize("method", ["soft-gaussian", "wbf", "diou"])
def test_other_methods_are_checked_under_their_settings(cli, method):
    cli("run sample -o theirs.json --method", method)
    assert verdict(cli, f"--method {method}")["ok"]
    assert not verdict(cli, f"--method {method} --iou 0.2 --sigma 0.4")["ok"]


def test_ties_and_overlaps_on_the_threshold_may_go_either_way(cli):
    boxes = [[0, 0, 90, 90], [5, 0, 90, 90], [200, 0, 100, 100], [200, 0, 100, 50]]
    rows = [
        {"image_id": 1, "category_id": 1, "bbox": box, "score": score}
        for box, score in zip(boxes, (0.9, 0.9, 0.8, 0.7), strict=True)
    ]
    Path("all.json").write_text(json.dumps(rows))
    for kept, code in (((0, 2, 3), 0), ((1, 2), 0), ((0, 1, 2), 1), ((0, 3), 1)):
        Path("theirs.json").write_text(json.dumps([rows[k] for k in kept]))
        assert cli.run("check --candidates all.json --kept theirs.json").code == code, kept
