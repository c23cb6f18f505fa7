"""What the canvas and its key show: outcomes, evidence, scenes, and nothing that is late."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from PySide6.QtGui import QImage

import nmsviewer as nv
from nmsviewer.evaluation import run as runs
from nmsviewer.gui.state.results import Selection
from nmsviewer.io.scenes import lessons
from nmsviewer.model import Scoring
from nmsviewer.model.scene import Scene, SceneBox
from nmsviewer.present import looks
from nmsviewer.present.looks import IMAGE_EDGE
from tests.scenes import dataset_of


def street():
    """Return one of each outcome and error, and a region that is a crowd of both classes."""
    boxes = [
        [20, 20, 120, 120, 0.9, 0],  # a TP
        [20, 45, 120, 145, 0.8, 0],  # its duplicate, at an NMS IoU of 0.7
        [200, 20, 300, 120, 0.7, 1],  # of the wrong class
        [400, 20, 500, 120, 0.6, 0],  # badly placed
        [40, 260, 100, 320, 0.5, 0],  # in the crowd
        [400, 320, 480, 400, 0.4, 0],  # on an object that runs off the image
    ]
    objects = [[20, 28, 120, 128, 0], [210, 30, 310, 130, 0], [450, 50, 550, 150, 0]]
    objects += [[400, 320, 480, 500, 0], [20, 240, 200, 380, 0], [20, 240, 200, 380, 1]]
    dataset = dataset_of((boxes, objects))
    truth = replace(dataset.truth, crowd=np.arange(6) >= 4)
    return replace(dataset, truth=truth, images=(replace(dataset.images[0], size=(600, 400)),))


@pytest.fixture
def user(launch):
    settings, unclipped = nv.Settings(iou=0.7), Scoring(clip=False)
    return launch(street(), settings=settings, scoring=unclipped)


def drawn(user, colour, x1, y1, x2, y2):
    """Return whether a colour is on the canvas within two points of an area of the image."""
    low, high = user.on_screen(x1, y1), user.on_screen(x2, y2)
    area = user.pixels()[low.y() - 2 : high.y() + 3, low.x() - 2 : high.x() + 3]
    return bool((area == list(bytes.fromhex(colour[1:]))).all(axis=2).any())


def select(user, row, kind="candidate"):
    user.window.state.set(selected=Selection(kind, row))
    user.wait()


def test_the_legend_counts_each_kind_and_switches_it(user):
    assert user.legend() == ["6 kept", "4 false positives", "3 missed", "4 truth + 1 ignore region"]
    edges = {
        "kept": (looks.PILE_COLOURS[0], (90, 20, 115, 20)),
        "false": (looks.FALSE_POSITIVE, (400, 60, 400, 100)),
        "missed": (looks.MISSED, (550, 80, 550, 140)),
    }
    for name, (colour, edge) in edges.items():
        assert [c for c, _ in edges.values() if drawn(user, c, *edge)] == [colour]
        assert user.count_pixels(colour, f"show {name}") > 0
        user.press(f"show {name}")
        assert not drawn(user, colour, *edge)
        user.press(f"show {name}")
    on_the_crowd = looks.IGNORED, 100, 280, 100, 310
    assert not drawn(user, *on_the_crowd)
    user.press("show truth")
    assert drawn(user, *on_the_crowd)


def test_colour_by_class_is_in_the_view_menu(user):
    user.press("show false")
    user.menu("Colour by Class")
    assert drawn(user, looks.CLASS_COLOURS[0], 400, 60, 400, 100)
    assert drawn(user, looks.CLASS_COLOURS[1], 300, 40, 300, 100)


@pytest.mark.parametrize(
    "vision",  # Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB
    [
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ],
    ids=["protanopia", "deuteranopia"],
)
@pytest.mark.parametrize(
    "colours",
    [(looks.TRUE_POSITIVE, looks.FALSE_POSITIVE, looks.MISSED, looks.IGNORED), looks.PILE_COLOURS],
    ids=["outcomes", "piles"],
)
def test_the_colours_differ_for_colour_blind_readers(vision, colours):
    linear = (np.array([[*bytes.fromhex(colour[1:])] for colour in colours]) / 255) ** 2.2
    seen = 255 * (linear @ np.transpose(vision)).clip(0, 1) ** (1 / 2.2)
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 70


def test_the_class_menu_governs_the_canvas_picking_and_the_key(user):
    user.choose("class filter", user.now.dataset.classes.names[1])
    assert user.legend() == ["1 kept", "1 false positive", "0 truth + 1 ignore region"]
    assert user.count_pixels(looks.TRUE_POSITIVE) == user.count_pixels(looks.MISSED) == 0
    user.click_at(70, 70)
    assert user.now.selected is None
    user.click_at(250, 70)
    assert user.now.selected == Selection("candidate", 2)


def test_a_region_of_two_classes_is_picked_once(user):
    user.click_at(160, 350)
    assert user.now.selected is None  # it is not drawn
    user.press("show truth")
    user.click_at(160, 350)
    first = user.now.selected
    user.click_at(160, 350)
    assert user.now.selected == first == Selection("object", 4)


def test_a_class_that_does_not_count_is_not_suppressed(launch):
    user = launch(street(), settings=nv.Settings(iou=0.7, only_classes=[0]))
    assert not user.sees("show suppressed")
    assert not drawn(user, looks.SUBJECT, 300, 40, 300, 100)
    user.slide("iou", 0.5)
    assert user.read("show suppressed") == "1 suppressed"


@pytest.mark.parametrize(
    ("row", "colour", "edge"),
    [
        (1, looks.PILE_COLOURS[0], (120, 24, 120, 26)),  # the box that found its object
        (2, looks.MISSED, (210, 70, 210, 110)),  # the object under the wrong class
        (3, looks.MISSED, (450, 80, 450, 110)),  # the badly placed box's object
        (5, IMAGE_EDGE, (485, 400, 490, 400)),
    ],
)
def test_a_false_positive_is_drawn_with_its_evidence(user, row, colour, edge):
    select(user, 4)
    assert not drawn(user, colour, *edge)
    select(user, row)
    assert drawn(user, colour, *edge)


def test_a_miss_off_the_image_shows_the_edge_and_its_remedy_clips(user):
    select(user, 3, "object")
    assert user.count_pixels(IMAGE_EDGE) > 0
    assert user.read("apply") == "Apply"
    user.press("apply")
    assert user.now.scoring.clip
    user.menu("Deselect")
    assert user.read("show missed") == "2 missed"


def test_a_remedy_that_costs_too_much_says_so(launch):
    noise = [[100 * i, 200, 100 * i + 50, 250, 0.2, 0] for i in range(9)]
    user = launch(dataset_of(([[0, 0, 50, 50, 0.1, 0], *noise], [[0, 0, 50, 50, 0]])))
    select(user, 0, "object")
    assert user.read("remedy").startswith("Not worth its cost.")
    assert user.read("remedy").endswith("TP +1, FP +9")
    assert user.read("apply") == "Apply Anyway"


def test_in_a_crowd_the_image_shows_through_every_box(launch):
    grid = [[x, y, x + 70, y + 70] for x in range(0, 640, 80) for y in range(0, 400, 80)]
    user = launch(dataset_of(([[*box, 0.9, 0] for box in grid[::2]], [[*b, 0] for b in grid])))
    user.menu("Labels")
    pixels, ground = user.pixels(), list(bytes.fromhex(looks.BLANK[1:]))
    for x1, y1, x2, y2 in user.find("canvas").view.boxes(grid).round().astype(int):
        assert (pixels[y1 + 3 : y2 - 2, x1 + 3 : x2 - 2] == ground).all()
    assert min(user.count_pixels(looks.TRUE_POSITIVE), user.count_pixels(looks.MISSED)) > 0


@pytest.mark.parametrize(("name", "ground"), [("light", "#ffffff"), ("dark", looks.BLANK)])
def test_a_lesson_fills_the_canvas_in_the_theme_and_so_does_its_export(user, name, ground):
    lesson, canvas = lessons()[3], user.find("canvas")
    user.window.state.set(theme=looks.THEMES[name])
    user.window.state.open_scene(lesson.scene, lesson.settings, lesson=lesson)
    user.wait()
    boxes = canvas.view.boxes([det.box for det in lesson.scene.boxes])
    assert np.ptp(boxes[:, 1::2]) > 0.75 * canvas.height()
    for image in (canvas.grab().toImage(), QImage.fromData(user.picture(".png"))):
        assert image.pixelColor(0, 0).name() == ground


LEFT = Scene(boxes=(SceneBox((50, 50, 250, 250), 0.9),))
RIGHT = Scene(boxes=(SceneBox((400, 50, 600, 250), 0.9),))


def show(user, what):
    if isinstance(what, Scene):
        user.window.state.open_scene(what, nv.Settings())
    else:
        user.window.state.open(what)


@pytest.mark.parametrize(
    ("first", "second"),
    [(LEFT, RIGHT), (LEFT, street()), (street(), LEFT), (street(), street())],
    ids=["scene to scene", "scene to image", "image to scene", "other data"],
)
def test_boxes_are_not_drawn_over_another_image_while_nms_is_late(user, hold, qtbot, first, second):
    user.window.state.set(theme=looks.THEMES["dark"])
    show(user, first)
    user.wait()
    assert user.count_pixels(looks.PILE_COLOURS[0]) > 0
    before, released = user.now.background, hold(runs, "suppress_dataset")
    show(user, second)
    qtbot.waitUntil(lambda: user.now.background is not before)
    assert user.count_pixels(looks.PILE_COLOURS[0]) == 0
    released.set()
    user.wait()
    assert user.count_pixels(looks.PILE_COLOURS[0]) > 0


def test_a_scene_keeps_its_boxes_while_an_edit_is_late(user, hold):
    user.window.state.set(theme=looks.THEMES["dark"])
    show(user, LEFT)
    user.wait()
    hold(runs, "suppress_dataset")
    user.window.state.edit(scene=RIGHT)
    assert user.count_pixels(looks.PILE_COLOURS[0]) > 0
