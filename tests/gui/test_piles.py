"""The picture of NMS itself: piles, Before and After, the sliders' curves, and the first screen."""

from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QDoubleSpinBox, QSlider, QTabBar, QWidget

import nmsviewer as nv
from nmsviewer.evaluation import Run
from nmsviewer.gui.app.export_image import png, rasterise
from nmsviewer.gui.app.picture import Picture
from nmsviewer.gui.render.labeller import Labeller
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.io.common.files import sample_source
from nmsviewer.model.geometry import to_corners
from nmsviewer.present import looks
from nmsviewer.present.piles import piles_of
from tests.gui.conftest import sample
from tests.scenes import dataset_of

# Two winners that touch, in rows that wish for one hue. Each suppresses a box that sticks out.
LEFT = [[100, 100, 200, 200, 0.9, 0], [100, 75, 200, 175, 0.6, 0]]
RIGHT = [[190, 100, 290, 200, 0.8, 0], [190, 125, 290, 225, 0.5, 0]]
FAINT = [[0, 0, 20, 20, 0.1, 0], [400, 300, 420, 320, 0.1, 0], [0, 300, 20, 320, 0.1, 0]]
PILES = dataset_of(([*LEFT, *FAINT, *RIGHT], [[100, 100, 200, 200, 0], [190, 100, 290, 200, 0]]))


def line_at(user, x, y):
    """Return the colour and the thickness of a level line near a point, or None and 0."""
    at, palette = user.on_screen(x, y), (*looks.PILE_COLOURS, looks.SUBJECT)
    across = ["#" + bytes(rgb).hex() for rgb in user.pixels()[at.y() - 4 : at.y() + 5, at.x()]]
    return next(((c, across.count(c)) for c in palette if c in across), (None, 0))


def test_a_suppressed_box_is_a_thin_line_in_its_winners_colour(launch):
    user = launch(PILES)
    (left, bold), (right, _) = line_at(user, 150, 200), line_at(user, 250, 200)
    assert left != right and bold == 3
    assert (line_at(user, 170, 75), line_at(user, 250, 225)) == ((left, 1), (right, 1))
    assert user.legend() == ["2 kept", "2 suppressed", "3 low score", "2 truth"]

    user.tab("Before")
    assert line_at(user, 150, 200) == line_at(user, 250, 225) == (looks.SUBJECT, 1)
    assert "4 candidates" in user.legend()
    user.menu("After")
    assert (line_at(user, 150, 200), line_at(user, 250, 225)) == ((left, 3), (None, 0))
    user.press("show suppressed")
    assert user.find("stage").currentIndex() == 1


def test_pointing_at_a_winner_lifts_its_pile_and_recolours_nothing(launch):
    user = launch(PILES)
    user.menu("After")
    colour, _ = line_at(user, 150, 200)
    user.hover(130, 190)
    assert (line_at(user, 150, 200), line_at(user, 180, 75)) == ((colour, 3), (colour, 1))
    assert line_at(user, 250, 200) == (None, 0)  # dimmed


def test_errors_leave_the_piles_their_hues_until_after(launch):
    missed = [[x, 250, x + 50, 290, 0] for x in range(100, 400, 75)]
    user = launch(dataset_of(([*LEFT, *FAINT, *RIGHT], missed)))
    assert (line_at(user, 170, 75)[0], 3) == line_at(user, 150, 200) != line_at(user, 250, 200)
    assert user.count_pixels(looks.MISSED) > 0
    user.tab("After")
    assert line_at(user, 150, 200) == (None, 0)


def test_among_small_piles_many_misses_are_faint_until_after(launch):
    missed = [[x, 250, x + 50, 290, 0] for x in range(100, 400, 75)]
    user = launch(dataset_of(([*LEFT, *RIGHT, [3000, 0, 3020, 20, 0.1, 0]], missed)))
    faint = user.pixels()
    assert user.count_pixels(looks.MISSED) == 0
    user.press("show missed")
    assert (user.pixels() != faint).any()
    user.press("show missed")
    user.tab("After")
    assert user.count_pixels(looks.MISSED) > 0


def test_a_click_on_a_miss_s_label_selects_the_miss_and_not_the_box_beneath(launch):
    user = launch(dataset_of(([*LEFT, *FAINT], [[120, 150, 180, 280, 0]])))
    for _ in range(2):  # the second click is on the label of the selection
        QTest.mouseClick(
            user.find("canvas"), Qt.LeftButton, pos=user.on_screen(120, 150) + QPoint(20, -9)
        )
        user.wait()
        assert "This" in user.read("explanation") and user.now.selected.kind == "object"


def test_a_rotated_box_whose_middle_is_out_of_view_has_no_count_in_it(qtbot):
    long, short = to_corners(np.array([[900, 900, 2400, 60, 0.8], [100, 100, 90, 40, 0.8]]))
    with QPainter(_image := QImage(400, 400, QImage.Format_RGB32)) as qt:
        labels = Labeller(qt, Projection(1, 0, 0, 400, 400), large=False, light=False)
        far, near = labels.tally(np.array([long, short]), ["+8", "+2"], [looks.SUBJECT] * 2)
    assert far is None and near.contains(100, 100)


def test_an_svg_cuts_the_boxes_off_at_the_edge_of_a_zoomed_view(launch):
    user = launch(PILES)
    user.menu("Zoom In")
    user.click_at(150, 200)
    svg = ElementTree.fromstring(user.picture(".svg"))
    assert len({path.get("d") for path in svg.iterfind(".//{*}clipPath/{*}path")}) == 1
    clipped = {shape for group in svg.iterfind(".//*[@clip-path]") for shape in group.iter()}
    boxes = [shape for shape in svg.iterfind(".//{*}rect") if shape in clipped]
    assert len(boxes) >= 2


def small_piles():
    """Return a row of touching piles over a second row, on an image that makes them tiny."""
    corners = [(x, y) for x in range(100, 700, 30) for y in (100, 145)]
    boxes = [[x, y + d, x + 30, y + 40 + d, 0.9 - d / 50, 0] for x, y in corners for d in (0, 4)]
    dataset = replace(dataset_of((boxes, [])), truth=None)
    return replace(dataset, images=(replace(dataset.images[0], size=(2000, 1200)),))


def test_no_label_hides_a_small_box(launch):
    user = launch(small_piles())
    user.find("canvas").parent().viewport.reveal(np.array([0, 0, 800, 400]), user.window.size())
    labelled = user.pixels().copy()
    user.menu("Labels")
    labels = (user.pixels() != labelled).any(axis=2)
    boxes = user.find("canvas").view.boxes(user.now.result.outcome.boxes).round().astype(int)
    covered = [labels[y1:y2, x1:x2].mean() for x1, y1, x2, y2 in boxes]
    assert labels.any() and np.median(covered) == 0 and max(covered) < 2 / 3


def svg_texts(user):
    return [one.text or "" for one in ElementTree.fromstring(user.picture(".svg")).iter()]


@pytest.mark.parametrize("weak_first", [False, True])
def test_the_winner_of_the_larger_pile_lies_on_top(launch, weak_first):
    weak = [[100, 100, 200, 200, 0.3, 1]]
    user = launch(replace(dataset_of((weak + LEFT if weak_first else LEFT + weak, [])), truth=None))
    assert line_at(user, 150, 200) == (line_at(user, 185, 75)[0], 3)


def test_a_pile_that_is_hemmed_in_has_its_count_and_pointing_at_that_lifts_it(launch):
    corners = [(x, y) for x in range(0, 200, 40) for y in range(0, 210, 70)]
    boxes = [[x, y + d, x + 40, y + 70, 0.9 - d / 50, 0] for x, y in corners for d in (0, 4)]
    dataset = replace(dataset_of((boxes, [])), truth=None)
    user = launch(replace(dataset, images=(replace(dataset.images[0], size=(1000, 600)),)))
    assert svg_texts(user).count("+1") == 15
    row = 2 * corners.index((200 - 40, 140))
    user.hover(170, 210 + 8 / user.find("canvas").view.scale)  # below the box, on its count
    assert user.now.hovered.row == row
    user.pixels()
    user.hover(173, 210 + 8 / user.find("canvas").view.scale)
    assert user.now.hovered.row == row


def test_each_small_false_positive_has_its_mark(launch):
    user = launch(replace(small_piles(), truth=dataset_of(([], [[0, 0, 9, 9, 0]])).truth))
    user.menu("Labels")
    is_red = (user.pixels() == [*looks.rgb(looks.FALSE_POSITIVE)]).all(axis=2)
    boxes = user.find("canvas").view.boxes(user.now.result.outcome.boxes).round().astype(int)
    assert "40 false positives" in user.legend()
    assert all(is_red[y1:y2, x1:x2].any() for x1, y1, x2, y2 in boxes)


def test_the_lens_leaves_a_box_that_a_slider_brings_back(launch):
    piles = small_piles()
    corners = [(x, y) for x in range(0, 900, 150) for y in range(250, 1100, 150)]
    faint = [[x, y, x + 30, y + 40, 0.2, 0] for x, y in corners]
    rows = np.column_stack([piles.candidates.boxes, piles.candidates.scores, [0] * 80]).tolist()
    user = launch(replace(dataset_of((rows + faint, [])), truth=None, images=piles.images))
    user.pixels()
    user.slide("score", 0.1)
    user.pixels()
    for x, y in corners:
        user.hover(x + 15, y + 20)
        assert user.now.hovered
        user.hover(1990, 1190)
        user.pixels()


def test_a_lens_enlarges_small_piles_follows_the_pointer_and_zooms_on_a_click(launch):
    user = launch(small_piles())
    canvas, below = user.find("canvas"), user.on_screen(0, 200).y()

    def in_lens(colours):
        """Return the rows and columns below all the boxes that have these colours."""
        pixels = user.pixels()[below:, :, None]
        return np.nonzero((pixels == [[*looks.rgb(c)] for c in colours]).all(axis=3).any(axis=2))

    rows, columns = in_lens(looks.PILE_COLOURS)
    assert len(rows) > 1000
    user.tab("After")
    assert not len(in_lens(looks.PILE_COLOURS)[0])
    user.tab("Both")

    user.hover(115, 120)
    result = user.now.result
    own = looks.PILE_COLOURS[result.piles.hue[result.position_of(result.candidate_at(0))]]
    assert [c for c in looks.PILE_COLOURS if len(in_lens([c])[0])] == [own]

    user.hover(1990, 1190)
    user.pixels()
    fitted = canvas.view.scale
    QTest.mouseClick(canvas, Qt.LeftButton, pos=QPoint(columns.mean(), below + rows.mean()))
    assert canvas.view.scale > 3 * fitted


def test_the_lens_shows_the_same_on_a_sharper_screen(launch):
    user = launch(small_piles())
    canvas, masks = user.find("canvas"), []
    for ratio in (1, 2):
        paint = partial(canvas.paint, view=canvas.view, ratio=ratio, live=True)
        image = Image.open(BytesIO(png(rasterise(QSizeF(canvas.size()), ratio, paint))))
        masks.append(np.array(image.convert("L").reduce(ratio))[user.on_screen(0, 200).y() :] > 110)
    assert (masks[0] & masks[1]).sum() > 0.6 * masks[0].sum() > 0


def test_among_many_thin_lines_the_one_at_the_pointer_is_picked(launch):
    around = [80, 50, 300, 240, 0.7, 0]
    user = launch(dataset_of(([*LEFT, around, *FAINT, *[RIGHT[1]] * 30], [])))
    user.hover(150, 75)
    assert user.now.hovered.row == 1


def test_hundreds_of_neighbours_differ_in_hue(launch):
    corners = [(x, y) for y in range(0, 2000, 100) for x in range(0, 1500, 50)]
    scores = np.random.default_rng(0).uniform(0.3, 1, len(corners))
    boxes = [[x, y, x + 49, y + 60, s, 0] for (x, y), s in zip(corners, scores, strict=True)]
    user = launch(dataset_of((boxes, [])))
    result = user.now.result
    rows = result.piles.hue[np.lexsort(result.outcome.boxes.T[:2])].reshape(20, 30)
    assert np.diff(rows).all()


def test_a_pile_that_its_winner_would_hide_is_fanned_out(launch):
    user = launch(dataset_of(([[100, 100, 200, 200, 0.9, 0]] * 4 + FAINT, [])))
    at = user.on_screen(200, 150)

    def lines_beside():
        beside = user.pixels()[at.y(), at.x() + 2 : at.x() + 30].max(axis=1) > 150
        return np.count_nonzero(np.diff(beside, prepend=False) & beside)

    def exported():
        return Picture(user.now, [user.find("canvas")]).file(".svg").decode()

    assert lines_beside() == 3 and "fanned out" in user.read("hint") and "fanned out" in exported()
    for stage in ("Before", "After"):
        user.tab(stage)
        assert lines_beside() == 0 and "fanned out" not in exported()


def test_among_hundreds_of_piles_a_winner_is_still_the_bolder_line(launch):
    corners = [(x, y) for x in range(0, 2000, 100) for y in range(0, 1500, 100)]
    boxes = [[x, y, x + 60, y + 70 - up, 0.9 - up / 100, 0] for x, y in corners for up in (0, 20)]
    user = launch(dataset_of((boxes, [])))
    user.press("show false")
    assert user.legend()[:2] == ["300 kept", "300 suppressed"]
    pixels = user.pixels().max(axis=2)
    winner, loser = (user.on_screen(530, y) for y in (570, 550))
    bold, thin = (pixels[at.y() - 2 : at.y() + 3, at.x()] for at in (winner, loser))
    assert ((bold > 120).sum(), (thin > 120).sum()) == (2, 1) and bold.max() > thin.max()


@pytest.mark.parametrize("method", ["standard", "fast", "soft-gaussian", "wbf"])
def test_each_suppressed_box_is_in_the_pile_that_its_chain_of_suppressors_ends_in(method):
    run = Run(sample().image(3), nv.Settings(method=method))
    outcome, piles = run.outcome, piles_of(run.dataset, run.outcome)
    kept = outcome.keep.tolist()

    def end(box):
        return kept.index(box) if box in kept else -1 if box < 0 else end(int(outcome.by[box]))

    expected = [*map(end, range(len(outcome.fate)))]
    assert piles.pile.tolist() == expected
    assert piles.size.tolist() == [expected.count(k) - 1 for k in range(len(kept))]
    assert piles.size.sum() > 500


def test_what_a_move_changed_lights_up_for_a_moment(launch, qtbot):
    user = launch(PILES)
    at = user.on_screen(150, 88)
    plain = user.pixels()[at.y(), at.x()].sum()
    user.slider("iou").setValue(700)
    qtbot.waitUntil(lambda: user.pixels()[at.y(), at.x()].sum() > plain)
    qtbot.waitUntil(lambda: user.pixels()[at.y(), at.x()].sum() == plain)


def test_a_sliders_curve_is_what_evaluate_gives_along_it(launch):
    image = sample().image(3)
    user = launch(image)
    user.slide("score", 0.4)
    (missed, _), (false, _) = user.find("iou").curves
    for step in (4, 10, 14):
        metrics = nv.evaluate(image, nv.Settings(score=0.4, iou=step / 20)).metrics
        assert (missed[step], false[step]) == (metrics["fn"], metrics["fp"])
    ((kept, _),) = launch(replace(PILES, truth=None)).find("score").curves
    assert kept[[1, 10, 17]].tolist() == [5, 2, 1]


def test_with_a_class_chosen_the_sliders_are_that_classs(launch):
    boxes = [[0, 0, 50, 50, 0.6, 0], [100, 0, 150, 50, 0.6, 1]]
    user = launch(
        dataset_of((boxes, [[0, 0, 50, 50, 0], [100, 0, 150, 50, 1]])),
        settings=nv.Settings(class_score={1: 0.7}),
    )
    assert user.find("score").title.text() == "Score, other classes"
    user.choose("class filter", "class 1")
    assert (user.find("score").title.text(), user.read("score value")) == ("Score, class 1", "0.70")
    user.slide("score", 0.5)
    user.slide("iou", 0.3)
    assert user.now.settings == nv.Settings(
        class_score={1: 0.5}, class_iou={1: 0.3}, only_classes=[1]
    )
    assert user.read("show kept") == "1 kept"
    user.press("share thresholds")
    user.choose("class filter", "All classes")
    assert user.now.settings == nv.Settings()


def test_after_typing_a_threshold_the_keys_of_the_menus_work(user, qtbot):
    user.window.activateWindow()
    qtbot.waitUntil(user.window.isActiveWindow)
    user.find("iou value").setFocus()
    user.type("iou value", "0.3")
    QTest.keyClick(user.window.windowHandle(), Qt.Key_Z, Qt.ControlModifier)
    QTest.keyClick(user.window.windowHandle(), Qt.Key_N)
    QTest.keyClick(user.window.windowHandle(), Qt.Key_3)
    assert (user.now.settings.iou, user.now.image, user.now.layers.suppressed) == (0.5, 1, False)
    assert user.find("canvas").hasFocus()


def test_the_first_screen_is_a_picture_where_nms_matters_with_few_controls(launch):
    user = launch(sample_source())
    ious = (0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.55, 0.6, 0.65)  # 0.45 keeps as many as 0.4
    kept = [len(Run(user.now.current, nv.Settings(iou=iou)).kept) for iou in ious]
    assert all(fewer < more for fewer, more in pairwise(kept))
    assert user.sees("pr curve") and user.sees("AP") and not user.sees("accuracy")

    kinds = QAbstractButton | QComboBox | QSlider | QTabBar  # a slider's number is part of it
    found = user.window.findChildren(QWidget)
    assert len([one for one in found if isinstance(one, kinds) and one.isVisible()]) <= 20
    canvas, window = user.find("canvas"), user.window
    assert canvas.width() * canvas.height() > 0.55 * window.width() * window.height()
    user.window.resize(960, 500)  # 1920 x 1080 at 200%
    user.wait()
    assert canvas.width() > 2 / 3 * window.width()


def test_pointing_at_a_stack_lifts_its_pile(launch):
    user = launch(
        dataset_of(([[100, 100, 200, 200, 0.9 - k / 100, 0] for k in range(6)] + FAINT, []))
    )
    beside = 200 + 9 / user.find("canvas").view.scale
    user.hover(beside, 160)
    assert user.now.hovered.row == 0


def test_typing_after_a_click_replaces_a_threshold(user, qtbot):
    box = user.find("iou").findChild(QDoubleSpinBox)
    user.window.activateWindow()
    qtbot.waitUntil(user.window.isActiveWindow)
    QTest.mouseClick(
        user.window.windowHandle(), Qt.LeftButton, pos=box.mapTo(user.window, box.rect().center())
    )
    qtbot.wait(1)
    QTest.keyClicks(box, "0.7\r")
    assert user.now.settings.iou == 0.7
