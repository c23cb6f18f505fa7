import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from nmsviewer.gui.render.density import Density
from nmsviewer.gui.render.viewport import Projection
from tests.scenes import dataset_of

PILE = dataset_of(
    (
        [[0, 0, 100, 100, 0.9, 0], [0, 0, 100, 80, 0.85, 0], [0, 0, 100, 65, 0.5, 0]],
        [[0, 0, 100, 100, 0]],
    )
)


@pytest.mark.parametrize("bold", [False, True])
def test_accumulated_outlines_are_those_drawn_one_by_one(qapp, bold):
    random = np.random.default_rng(0)
    corner = random.integers(-20, 70, (40, 2))
    boxes = np.hstack([corner, corner + random.integers(0, 40, (40, 2))])
    crossings, thickness = np.zeros((140, 140), int), 1 + bold
    for x1, y1, x2, y2 in boxes + 20:
        outline = np.zeros_like(crossings)
        outline[y1 : y2 + 1, x1 : x2 + 1] = 1
        outline[
            y1 + thickness : max(y2 + 1 - thickness, 0), x1 + thickness : max(x2 + 1 - thickness, 0)
        ] = 0
        crossings += outline
    crossings = crossings[20:70, 20:80]

    same, rgbas = np.zeros(40), np.array([[255, 0, 0, 1]])
    image = Density().render(Projection(1.0, 0.0, 0.0, 60, 50), 1.0, boxes, same, rgbas, bold=bold)
    opacity = np.array(image.constBits()).view(np.uint32).reshape(50, 60) >> 24
    assert np.array_equal(opacity > 0, crossings > 0)
    if not bold:
        assert opacity[crossings == 2].min() > opacity[crossings == 1].max()


@pytest.mark.parametrize("shape", [(4,), (4, 2)])
def test_outlines_redone_for_other_fates_are_those_rendered_afresh(qapp, shape):
    random, density = np.random.default_rng(0), Density()
    boxes = np.sort(random.uniform(-20, 90, (3000, *shape)))
    rgbas = random.integers(1, 4, (3, 4)) * [80, 80, 80, 1]
    rgbas[0] = 0
    for frame in range(12):
        view = Projection(1.0, frame // 4, 0.0, 60, 50)
        rgbas[1, 0] = 10 * (frame // 3)
        given = view, 1.0, boxes, random.integers(0, 2 + frame % 2, 3000), rgbas
        assert density.render(*given, bold=False) == Density().render(*given, bold=False)


def test_the_table_on_screen_keeps_up_with_the_slider(launch):
    user = launch(PILE)
    user.tab("Boxes")
    table, seen = user.find("candidates").viewport(), []
    corner = table.mapTo(user.window, QPoint())
    for iou in (0.5, 0.7, 0.9):
        user.slide("iou", iou)
        QApplication.processEvents()
        # The screen has only what was repainted, where `grab` paints everything anew.
        screen = user.window.screen().grabWindow(user.window.winId()).toImage()
        seen.append(screen.copy(table.rect().translated(corner)))
        table.repaint()
        assert screen == user.window.screen().grabWindow(user.window.winId()).toImage()
    assert seen[0] != seen[1] != seen[2]


def test_a_deep_pile_of_outlines_has_the_weighted_mean_of_their_colours():
    boxes, labels = np.tile([2, 2, 8, 8], (200_000, 1)), np.arange(200_000) % 2
    rgbas = np.array([[240, 40, 0, 3], [0, 200, 255, 1]])
    image = Density().render(
        Projection(1.0, 0.0, 0.0, 12, 12), 1.0, boxes, labels, rgbas, bold=True
    )
    assert image.pixelColor(8, 5).getRgb() == pytest.approx((180, 80, 64, 255), abs=1)
    assert image.pixelColor(5, 5).alpha() == image.pixelColor(10, 5).alpha() == 0


def test_the_wheel_zooms_about_the_pointer_a_drag_pans_and_fit_undoes_both(user):
    canvas = user.find("canvas")
    fitted, at = canvas.view, QPointF(user.on_screen(300, 200))
    turn = QWheelEvent(
        at, at, QPoint(), QPoint(0, 360), Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False
    )
    QApplication.sendEvent(canvas, turn)
    assert canvas.view.scale > 1.5 * fitted.scale
    assert (user.on_screen(300, 200) - at.toPoint()).manhattanLength() <= 2

    target = user.on_screen(350, 250)
    user.drag((300, 200), (350, 250))
    assert user.on_screen(300, 200) == target
    assert user.now.selected is None
    user.menu("Fit")
    assert canvas.view == fitted


def test_hovering_the_edge_of_a_suppressed_box_gives_the_arithmetic(launch):
    user = launch(PILE)
    user.hover(50, 65)
    assert "0.50 was suppressed by class 0 0.90: IoU 0.65 > 0.50" in user.read("explanation")


def test_clicks_go_down_a_pile_and_the_table_follows(launch):
    user = launch(PILE)
    user.tab("Boxes")
    for row, words in enumerate(("0.90", "0.85 was suppressed", "0.50 was suppressed")):
        user.click_at(50, 30)
        assert words in user.read("explanation")
        assert user.find("candidates").currentIndex().row() == row
    user.click_at(50, 30)
    assert "was found" in user.read("explanation")
    user.menu("Deselect")
    assert not user.sees("explanation")


def test_a_row_of_the_sorted_table_selects_its_box(launch):
    user = launch(PILE)
    user.tab("Boxes")
    user.sort_by("candidates", 2)
    assert [row[2] for row in user.rows("candidates")] == ["0.500", "0.850", "0.900"]
    user.click_row("candidates", 0)
    assert "IoU 0.65" in user.read("explanation")


def test_without_an_image_one_stray_box_does_not_shrink_the_rest(launch):
    boxes = [[10 * i, 0, 10 * i + 50, 50, 0.9, 0] for i in range(20)]
    user = launch(dataset_of(([*boxes, [1e7, 1e7, 1e7 + 9, 1e7 + 9, 0.9, 0]], [])))
    assert 240 <= user.now.background.extent.width() < 300
