"""A new method with a new parameter needs one module and its rows, and then works everywhere.

The test adds both to a copy of the package, as a contributor would. The checks then run on that
copy, in a process of their own, with this file as the script.
"""

import csv
import io
import json
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtWidgets import QComboBox, QSlider, QWidget

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.gui.app.application import open_window, wait_until_idle
from nmsviewer.gui.app.picture import Picture
from nmsviewer.gui.state.opened import Opened
from nmsviewer.gui.state.results import Selection
from nmsviewer.present.steps import StepSequence
from nmsviewer.suppression.steps import Trace, decays_of

ROWS = """
PARAMETERS["gamma"] = Parameter(
    "gamma", "Gamma", "gamma", 0.2, "positive", "How hard it is.", sweep=(0.05, 0.3, 0.9)
)
METHODS["gap"] = Method(
    "gap", "Gap", "added.gap", ("gamma",), "Removes the much weaker boxes that it touches.",
    iterative=True, step="Remove those that touch it and score over {gamma} less",
)
METHODS["power"] = Method(
    "power", "Power", "added.power", ("gamma",), "Decays by a power.",
    iterative=True, needs_positive_scores=True, decay="(1 − {overlap})^{gamma}",
    step="Scale each score by (1 − {overlap})^{gamma}",
)
"""
MODULE = """
from itertools import pairwise

from nmsviewer.model import Fate
from nmsviewer.model.geometry import box_iou


def meetings(nms):
    batches, fate, scores = nms.batches, nms.buffers.fate, nms.buffers.scores
    for start, end in pairwise(batches.starts):
        left = batches.ranked[start:end].tolist()
        while left := [box for box in left if fate[box] == Fate.KEPT]:
            pick, *left = sorted(left, key=lambda box: (-scores[box], batches.rows[box]))
            for box, iou in zip(left, box_iou(batches.boxes[pick], batches.boxes[left])[0]):
                if iou > 0 and not batches.paused[pick]:
                    yield pick, box, iou


def gap(nms, settings):
    fate, by, overlap, scores, _ = nms.buffers
    for pick, box, iou in meetings(nms):
        if scores[pick] - scores[box] > settings.gamma:
            fate[box], by[box], overlap[box] = Fate.SUPPRESSED, pick, iou


def power(nms, settings):
    fate, by, overlap, scores, _ = nms.buffers
    for pick, box, iou in meetings(nms):
        scores[box] *= (1 - iou) ** settings.gamma
        by[box], overlap[box] = pick, iou
        if scores[box] <= settings.score:
            fate[box] = Fate.DECAYED
"""
STEP_AT_09 = {
    "gap": "Remove those that touch it and score over 0.90 less",
    "power": "Scale each score by (1 − IoU)^0.90",
}
SCORE = 0.25


@pytest.mark.parametrize("method", STEP_AT_09)
def test_a_new_method_works_everywhere(method, tmp_path):
    package = shutil.copytree(Path(nv.__file__).parent, tmp_path / "nmsviewer")
    with (package / "model" / "methods.py").open("a", encoding="utf-8") as tables:
        tables.write(ROWS)
    (package / "suppression" / "methods" / "added.py").write_text(MODULE)
    script = shutil.copy(__file__, tmp_path)  # Python imports first from the script's folder
    done = subprocess.run([sys.executable, script, method], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "checked\n"), done.stderr


def iou(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def textbook(candidates, method, gamma):
    """Each pick, with the scores of the boxes that wait before it and after it."""
    boxes, labels = candidates.boxes.astype(float), candidates.labels
    waiting = {k: score for k, score in enumerate(candidates.scores.tolist()) if score > SCORE}
    steps = []
    while waiting:
        pick, after = max(waiting, key=waiting.get), {}
        for k, score in waiting.items():
            value = iou(boxes[pick], boxes[k]) if labels[k] == labels[pick] else 0
            if method == "power":
                score *= (1 - value) ** gamma
            elif value > 0 and waiting[pick] - score > gamma:
                continue
            if k != pick and score > SCORE:
                after[k] = score
        steps.append((pick, waiting, after))
        waiting = after
    return steps


def picks(image, method, gamma):
    return [pick for pick, _, _ in textbook(image.candidates, method, gamma)]


def kept(dataset, method, gamma):
    return sum(len(picks(dataset.image(i), method, gamma)) for i in range(len(dataset)))


def check_python(dataset, method):
    image, settings = dataset.image(0), nv.Settings(method=method, gamma=0.3)
    boxes = image.candidates
    outcome = nv.suppress(boxes.boxes, boxes.scores, boxes.labels, settings)
    assert outcome.keep.tolist() == picks(image, method, 0.3)

    swept = nv.sweep(dataset, settings, scores=[SCORE])
    assert (swept.axis, swept.values.tolist()) == ("gamma", [0.05, 0.3, 0.9])
    expected = [kept(dataset, method, gamma) for gamma in swept.values]
    assert swept.metrics["kept"][:, 0].tolist() == expected
    assert len(set(expected)) == 3


def check_steps(image, method):
    settings, expected = (
        nv.Settings(method=method, gamma=0.3),
        textbook(image.candidates, method, 0.3),
    )
    for step, (pick, before, after) in zip(Trace(image, settings), expected, strict=True):
        left = np.flatnonzero(~step.removes)[1:]
        assert step.pick == pick
        assert dict(zip(step.queue, step.scores, strict=True)) == pytest.approx(before, rel=1e-4)
        waiting = dict(zip(step.queue[left], step.after[left], strict=True))
        assert waiting == pytest.approx(after, rel=1e-4)

    last = expected[-1][0]
    removes = [(pick, new[last]) for pick, old, new in expected[:-1] if new[last] < old[last]]
    assert bool(removes) == (method == "power")
    decays = [(decay.by, decay.after) for decay in decays_of(image, settings, last)]
    np.testing.assert_allclose(decays, removes, rtol=1e-4)
    view = StepSequence(image, nv.Settings(method=method, gamma=0.9)).at(3)
    assert STEP_AT_09[method] in view.algorithm


def check_command_line(dataset, method, files, folder):
    def run(command, *flags):
        with redirect_stdout(io.StringIO()) as out:
            assert main([command, files[0], "--truth", files[1], "--method", method, *flags]) == 0
        return out.getvalue()

    metrics = json.loads(run("eval", "--gamma", "0.05", "--json"))["metrics"]
    assert metrics["kept"] == kept(dataset, method, 0.05)
    run("sweep", "--scores", str(SCORE), "-o", str(folder / "grid.csv"))
    rows = csv.DictReader((folder / "grid.csv").read_text(encoding="utf-8-sig").splitlines())
    counts = {float(row["gamma"]): float(row["kept"]) for row in rows}
    assert counts == {gamma: kept(dataset, method, gamma) for gamma in (0.05, 0.3, 0.9)}


def check_window(image, method):
    window = open_window(Opened(image, {}), remember=False)
    try:
        window.findChild(QComboBox, "method").setCurrentText(method.title())
        wait_until_idle(window)
        slider = window.findChild(QWidget, "gamma").findChild(QSlider)
        assert slider.isVisible()
        assert picks(image, method, 0.05) != picks(image, method, 0.9)
        for gamma in (0.05, 0.9):
            slider.setValue(round(1000 * gamma))
            wait_until_idle(window)
            assert window.state.now.result.outcome.keep.tolist() == picks(image, method, gamma)
        if method == "power":
            check_decayed_box(window, image)
    finally:
        window.close_without_asking()


def check_decayed_box(window, image):
    """The canvas gives the method's own formula and factor, and plots its curve."""
    by, boxes = window.state.now.result.outcome.by, image.candidates.boxes
    decayed = np.flatnonzero(by >= 0)[0]
    window.state.set(selected=Selection("candidate", int(image.candidates.ids[decayed])))
    wait_until_idle(window)
    svg = Picture(window.state.now, [window.findChild(QWidget, "canvas")]).file(".svg").decode()
    overlap = iou(boxes[decayed], boxes[by[decayed]])
    assert "= (1 − IoU)^gamma" in svg and ">Power<" in svg
    assert f"= (1 − {overlap:.2f})^0.9 = {(1 - overlap) ** 0.9:.2f}" in svg


def write_generated(folder):
    """Two images of overlapping boxes in two classes, as COCO results and their ground truth."""
    random = np.random.default_rng(0)

    def boxes(count):
        for k in range(count):
            xywh = [*random.uniform(0, 60, 2), *random.uniform(40, 90, 2)]
            yield {"id": k + 1, "image_id": 1 + k % 2, "category_id": 1 + k % 3 // 2, "bbox": xywh}

    results = [box | {"score": random.random()} for box in boxes(60)]
    truth = {
        "images": [{"id": k, "file_name": f"{k}.jpg", "width": 150, "height": 150} for k in (1, 2)],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [*boxes(8)],
    }
    (folder / "results.json").write_text(json.dumps(results))
    (folder / "truth.json").write_text(json.dumps(truth))
    return str(folder / "results.json"), str(folder / "truth.json")


def check(method, folder):
    files = write_generated(folder)
    dataset = nv.load(*files)
    check_python(dataset, method)
    check_steps(dataset.image(0), method)
    check_command_line(dataset, method, files, folder)
    check_window(dataset.image(0), method)
    print("checked")


if __name__ == "__main__":
    check(sys.argv[1], Path(__file__).parent)
