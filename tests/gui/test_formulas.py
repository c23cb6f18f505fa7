"""The numbers drawn for a pair, worked out again from the textbook's formulas."""

import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.gui.state.results import ImageRunner, Selection
from nmsviewer.model import Scoring
from nmsviewer.model.scene import Scene, SceneBox
from nmsviewer.present.pair import closest_call, pair_of
from tests.scenes import dataset_of

A, B = (410, 175, 676, 345), (494, 175, 760, 345)
BICYCLES = Scene(boxes=(SceneBox(B, 0.75), SceneBox(A, 0.85)))


def textbook(a, b, ios=False, beta=None):
    width, height = (max(0, min(a[k + 2], b[k + 2]) - max(a[k], b[k])) for k in (0, 1))
    shared, areas = width * height, [(x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in (a, b)]
    whole = min(areas) if ios else sum(areas) - shared
    d = math.dist(*(((x1 + x2) / 2, (y1 + y2) / 2) for x1, y1, x2, y2 in (a, b)))
    c = math.hypot(*(max(a[k + 2], b[k + 2]) - min(a[k], b[k]) for k in (0, 1)))
    return shared, whole, d, c, shared / whole - ((d * d / (c * c)) ** beta if beta else 0)


def written(user):
    """Return each text on the canvas."""
    svg = ElementTree.fromstring(user.picture(".svg"))
    return [text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")]


def numbers(text):
    return [float(n.replace(",", "")) for n in re.findall(r"\d[\d,]*\.?\d*", text)]


def test_under_diou_a_pair_shows_the_value_that_decided_and_follows_a_drag(user):
    user.window.state.open_scene(BICYCLES, nv.Settings(method="diou"))
    user.wait()
    user.click_at(720, 260)
    texts = written(user)
    assert {"= 30,940 / 59,500 = 0.52", "= 0.52 − 84² / 389² = 0.47 ≤ 0.50"} <= {*texts}
    assert {"d 84", "c 389", "union 59,500"} <= {*texts}
    assert "IoU 0.52" not in texts

    user.drag((720, 260), (680, 270))
    shared, whole, d, c, value = textbook(A, user.now.scene.boxes[0].box, beta=1)
    (line,) = [text for text in written(user) if text.endswith("> 0.50")]
    assert numbers(line) == pytest.approx([shared / whole, d, c, value, 0.5], rel=0.01)


def test_a_suppressed_box_on_an_image_shows_its_decay_and_the_curves(launch):
    boxes = [[*B, 0.75, 0], [*A, 0.85, 0]]
    user = launch(dataset_of((boxes, [])), settings=nv.Settings(method="soft-gaussian", sigma=0.2))
    user.window.state.set(hovered=Selection("candidate", 0))
    user.wait()
    factor = math.exp(-(textbook(A, B)[-1] ** 2) / 0.2)
    assert {f"= exp(−0.52² / 0.2) = {factor:.2f}", "hard", "linear", "Gaussian"} <= {*written(user)}


@pytest.mark.parametrize("overlap", ["iou", "ios"])
@pytest.mark.parametrize("method", ["standard", "diou", "vote", "soft-linear", "soft-gaussian"])
def test_every_number_of_every_pair_is_the_textbooks(qapp, method, overlap):
    random = np.random.default_rng(3)
    corners = random.integers(0, 160, (30, 2))
    boxes = np.hstack([corners, corners + random.integers(40, 120, (30, 2))])
    rows = np.column_stack([boxes, random.uniform(0.3, 1, 30), random.integers(0, 2, 30)])
    image = dataset_of((rows.tolist(), []))
    settings = nv.Settings(method=method, overlap=overlap, iou=0.4, beta=0.8, class_iou={1: 0.3})
    *_, result = ImageRunner().run(image, settings, Scoring(), None)
    beta, checked = 0.8 if method == "diou" else None, 0

    def decay(value):
        return math.exp(-(value**2) / 0.5) if method == "soft-gaussian" else 1 - value

    for subject, by in enumerate(result.outcome.by.tolist()):
        other = by if by >= 0 else closest_call(image, settings, result.outcome, subject)
        pair = pair_of(result.run, subject, other)
        if pair is None:
            continue
        checked += 1
        a, b = image.candidates.boxes[[subject, other]].tolist()
        shared, whole, d, c, value = textbook(a, b, overlap == "ios", beta)
        threshold = (0.4, 0.3)[image.candidates.labels[subject]]
        expected = [shared, whole, shared / whole]
        expected += [shared / whole, d, c, beta, abs(value)] if beta else []
        expected += [] if method == "soft-gaussian" else [threshold]
        if method == "soft-gaussian":
            expected += [value, 0.5, decay(value)]
        elif method == "soft-linear" and value > threshold:
            expected += [1, value, decay(value)]
        shown = " ".join(filled for *_, filled in pair.formulas())
        assert numbers(shown) == pytest.approx(expected, rel=0.005, abs=0.0051)
        assert (">" in shown) == (value > threshold and method != "soft-gaussian")
        if pair.decays:
            pick, lowered = image.candidates.boxes[pair.pick], result.outcome.by == pair.pick
            values = [
                textbook(pick, b, overlap == "ios")[-1] for b in image.candidates.boxes[lowered]
            ]
            dots = np.reshape([(v, decay(v)) for v in values], (-1, 2))
            assert pair.dots == pytest.approx(dots, abs=1e-5)
    assert checked > 20
