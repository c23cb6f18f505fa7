"""Rotated boxes in the window. Shapely judges the geometry."""

import re
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF
from shapely import Point, Polygon

from nmsviewer import Settings, load
from nmsviewer.gui.canvas.evidence import evidence_for
from nmsviewer.gui.render.density import Density
from nmsviewer.gui.render.shapes import depth, shared_polygon
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.gui.state.opened import Models
from nmsviewer.gui.state.results import Selection
from nmsviewer.io import from_arrays
from nmsviewer.model.geometry import hulls, to_corners
from nmsviewer.model.scene import Scene, SceneBox, corners_of

# A duplicate, a ship alongside, and the ship that is duplicated.
SHIPS = np.array([[108, 106, 120, 20, 0.7], [120, 80, 120, 20, 0.8], [100, 100, 120, 20, 0.8]])
CORNERS = to_corners(SHIPS)


def harbour():
    image = np.zeros((200, 200, 3), np.uint8)
    return from_arrays(image, SHIPS, [0.6, 0.8, 0.9], truth=(SHIPS[1:], [0, 0]))


def random_corners(count):
    corners = to_corners(np.random.default_rng(0).uniform(-10, 70, (count, 5)))
    corners[::2] = corners[::2, ::-1]
    return corners


def test_intersections_and_depths_are_shapelys():
    corners = random_corners(40)
    for a, b in [*pairwise(corners), *zip(corners, corners, strict=True)]:
        expected = Polygon(a).intersection(Polygon(b)).area
        assert Polygon(shared_polygon(a, b)).area == pytest.approx(expected, abs=1e-6)
    for polygon, inside in zip(
        map(Polygon, corners), depth(corners, QPointF(30, 25), 1), strict=True
    ):
        assert (inside > 0) == polygon.contains(Point(30, 25))
        assert inside < 0 or inside == pytest.approx(polygon.exterior.distance(Point(30, 25)))


def test_accumulated_outlines_lie_on_the_sides_and_leave_no_gap(qapp):
    view, none = Projection(1.0, 0.0, 0.0, 60, 50), np.zeros(1)
    for corners in random_corners(12):
        image = Density().render(view, 1, corners[None], none, np.full((1, 4), 9), bold=False)
        lit = np.frombuffer(image.constBits(), np.uint32).reshape(50, 60) > 0
        ring = Polygon(corners).exterior
        apart = np.array(
            [[ring.distance(Point(x + 0.5, y + 0.5)) for x in range(60)] for y in range(50)]
        )
        assert (apart[lit] < 0.75).all()
        assert lit[apart < 0.1].sum() >= (apart < 0.1).sum() - 4


def test_a_box_is_drawn_and_picked_by_its_sides_not_its_hull(launch):
    user = launch(harbour())
    pixels = user.pixels()
    side, hull = (
        user.on_screen(*CORNERS[2, 2:].mean(axis=0)),
        user.on_screen(*CORNERS[2].min(axis=0) + np.array([0, 80])),
    )
    assert pixels[side.y(), side.x()].max() > 100
    assert pixels[hull.y() - 3 : hull.y() + 4, hull.x() - 3 : hull.x() + 4].max() < 40
    user.click_at(62, 138)
    assert user.now.selected is None
    user.click_at(120, 80)
    assert user.now.selected == Selection("candidate", 1)


def test_the_card_has_the_numbers_that_decided(launch):
    user = launch(harbour(), settings=Settings(iou=0.3))
    user.window.state.set(selected=Selection("candidate", 0))
    a, b = Polygon(CORNERS[0]), Polygon(CORNERS[2])
    expected = {
        "IoS": (a & b).area / a.area,
        "hull IoU": (a.envelope & b.envelope).area / (a.envelope | b.envelope).area,
        "IoU": (a & b).area / (a | b).area,
        "ProbIoU": None,
    }
    for title, value in expected.items():
        user.choose("overlap", title)
        pair = evidence_for(user.now.explanation, closest_call=True).pair
        if title == "ProbIoU":  # the terms that are shown give the kernel's own value
            distance = float(pair.formulas()[0][2].split()[-1])
            assert 1 - np.sqrt(1 - np.exp(-distance)) == pytest.approx(pair.value, abs=1e-3)
        else:
            assert pair.shared / pair.whole == pytest.approx(pair.value, abs=1e-5)
        assert value is None or pair.value == pytest.approx(value, abs=1e-5)
        name, _, filled = pair.formulas()[-1]
        assert (name, filled[-11:]) == (title, f"{pair.value:.2f} > 0.30")
        user.pixels()


def test_menus_offer_what_suits_the_boxes(launch, tmp_path):
    user = launch(harbour(), settings=Settings(method="diou"))
    assert "no meaning for rotated boxes" in user.now.message.text
    methods = user.find("method")
    items = {methods.itemData(i): methods.model().item(i) for i in range(methods.count())}
    assert {name for name, item in items.items() if not item.isEnabled()} == {
        "diou",
        "vote",
        "wbf",
        "merge",
    }
    assert "rotated" in items["wbf"].toolTip()
    user.choose("method", "Standard")
    assert user.now.message is None
    for title, folder in (("DOTA", tmp_path / "Task1"), ("YOLO OBB", tmp_path)):
        user.menu(f"Kept Boxes as {title}", tmp_path)
        (file,) = folder.glob("*.txt")
        assert [len(line.split()) for line in file.read_text().splitlines()] == [10, 10]
    assert load(candidates=tmp_path / "Task1").candidates.corners == pytest.approx(
        CORNERS[:0:-1], abs=0.01
    )

    user = launch(from_arrays(np.zeros((9, 9, 3), np.uint8), [[0, 0, 5, 5]], [0.9]))
    assert not user.sees("overlap")
    user.press("more")
    assert user.find("overlap").count() == 2
    assert not user.action("Kept Boxes as DOTA").isVisible()


def test_the_gallery_has_the_corners_of_a_miss_and_its_suppressor(launch):
    user = launch(harbour(), settings=Settings(iou=0.3, overlap="hull"), workspace="errors")
    outlines = user.find("gallery").current.outlines
    assert outlines[0].corners == pytest.approx(CORNERS[1], abs=1e-3)
    assert outlines[-1].corners == pytest.approx(CORNERS[2], abs=1e-3)
    assert user.pixels("large crop").any()


def test_a_scenes_box_is_moved_resized_and_turned(launch):
    user = launch()
    user.menu("Sandbox")
    user.window.state.edit(scene=Scene(boxes=(SceneBox((300, 200, 500, 280), 0.9, angle=30),)))
    user.wait()

    def corners():
        return corners_of(user.now.scene.boxes)[0]

    before, along = corners(), np.array([np.sqrt(3) / 2, 0.5])
    user.drag((400, 240), (420, 230))
    assert corners() == pytest.approx(before + np.array([20, -10]), abs=2)
    before = corners()
    user.drag(end := before[1:3].mean(axis=0), end + 40 * along)
    assert corners()[[0, 3]] == pytest.approx(before[[0, 3]], abs=0.02)
    assert corners()[1:3] == pytest.approx(before[1:3] + 40 * along, abs=2)
    knob = corners()[1:3].mean(axis=0) + along * 26 / user.find("canvas").view.scale
    user.drag(knob, corners().mean(axis=0) + np.array([0, 150]))
    assert user.now.scene.boxes[0].angle == pytest.approx(90, abs=1)
    user.type("box angle", "-15")
    assert user.now.scene.boxes[0].angle == -15


def test_a_cut_keeps_the_angles_and_the_overlap_is_in_sight_while_boxes_are_rotated(launch):
    user = launch(harbour())
    assert user.sees("overlap")
    user.menu("Cut This View")
    scene = user.now.scene
    scale = scene.size[0] / 200
    assert corners_of(scene.boxes) / scale == pytest.approx(CORNERS[::-1], abs=0.01)
    assert corners_of(scene.objects) / scale == pytest.approx(CORNERS[1:], abs=0.01)
    assert [box.angle for box in scene.boxes] == [45.84, 45.84, 40.11]
    assert user.sees("overlap")
    user.menu("Undo")
    assert not user.now.scene.is_rotated
    assert not user.sees("overlap")


def test_upright_candidates_still_find_rotated_objects_in_a_cut(launch):
    image = np.zeros((200, 200, 3), np.uint8)
    user = launch(from_arrays(image, hulls(CORNERS[2:]), [0.9], truth=(SHIPS[2:], [0])))
    user.menu("Cut This View")
    assert user.now.scene and user.now.result.matches.missed.tolist() == [False]


def test_a_crop_is_lit_within_its_rotated_box(launch):
    white = np.full((200, 200, 3), 255, np.uint8)
    missed = from_arrays(white, SHIPS[:1], [0.01], truth=(SHIPS[:1], [0]))
    pixels = launch(missed, workspace="errors").pixels("large crop")
    x, y = 140, 72  # the middle of the crop, which has its key beneath it
    assert pixels[y, x].min() == 255
    assert pixels[y - y // 2, x + y // 2].max() < 200  # within its hull


def in_picture(user, points, width):
    """Return where points of the image are in an exported picture of it."""
    extent = user.now.background.extent
    return (points - np.array(extent.topLeft().toTuple())) * width / extent.width()


def test_an_svg_has_the_corners_of_the_kept_boxes(launch, tmp_path):
    user = launch(harbour())
    user.export_image(tmp_path / "ships.svg")
    shapes = (root := ElementTree.parse(tmp_path / "ships.svg").getroot()).iter()
    outlines = (shape.get("points") or shape.get("d", "") for shape in shapes)  # older Qt: paths
    numbers = (np.array(re.findall(r"-?[\d.]+", outline), float) for outline in outlines)
    drawn = [points[:8].reshape(4, 2) for points in numbers if len(points) >= 8]
    for corners in CORNERS[1:]:
        expected = in_picture(user, corners, float(root.get("viewBox").split()[2]))
        assert min(np.abs(points - expected).max() for points in drawn) <= 1.5


@pytest.mark.parametrize("name", ["ships.png", "ships.gif"])
def test_exported_images_and_animations_have_the_slanting_sides(launch, tmp_path, name):
    user = launch(harbour())
    if name.endswith("png"):
        user.export_image(tmp_path / name)
    else:
        user.menu("Step Through")
        user.answer(tmp_path / name)
        view = user.find("canvas").view  # the layout may still be settling
        user.press("save gif")
    with Image.open(tmp_path / name) as image:
        image.seek(image.n_frames - 1)
        pixels = np.array(image.convert("RGB"))

    def brightest_near(point):
        if name.endswith("png"):
            place = in_picture(user, point, pixels.shape[1])
        else:
            place = view.points(np.array(point)) * pixels.shape[1] / view.width
        x, y = place.round().astype(int)
        return pixels[y - 2 : y + 3, x - 2 : x + 3].max()

    start, end = CORNERS[2, 2:]
    assert all(brightest_near(point) > 100 for point in np.linspace(start, end, 9))
    (left, _), (_, bottom) = CORNERS[2].min(axis=0), CORNERS[2].max(axis=0)
    assert all(brightest_near((left, bottom - up)) < 40 for up in (0, 20, 40))  # on its hull


def test_nms_within_tiles_is_greyed_out_with_the_reason(launch):
    tiles = {"tiles": [[0, 0, 200, 200]], "tile": [0, 0, 0]}
    user = launch(load([{"boxes": SHIPS, "scores": [0.6, 0.8, 0.9], **tiles}]))
    assert user.sees("in tiles") and not user.find("in tiles").isEnabled()
    assert "rotated" in user.find("in tiles").toolTip()


@pytest.mark.parametrize("method_of_a", ["standard", "wbf"])
def test_a_rotated_a_is_not_given_a_variant_that_it_refuses(launch, method_of_a):
    upright = from_arrays(
        np.zeros((200, 200, 3), np.uint8),
        hulls(CORNERS),
        [0.6, 0.8, 0.9],
        truth=(SHIPS[1:], [0, 0]),
    )
    models, baseline = Models.of(harbour(), upright), Settings(method=method_of_a)
    user = launch(models.b, models=models, settings=Settings(method="vote"), baseline=baseline)
    assert not user.find("copy to a").isEnabled()
    if method_of_a == "wbf":
        assert user.read("message").startswith("A: Weighted fusion")
    else:
        assert "Both matched by upright boxes" in user.read("scored")
    user.choose("method", "Fast")
    user.press("copy to a")
    assert user.now.result.baseline.settings.method == "fast"
