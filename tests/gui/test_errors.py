"""The Errors workspace, on a street whose errors are worked out by hand."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from pyqtgraph import InfiniteLine
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

import nmsviewer as nv
from nmsviewer.evaluation import Run, confusion_matrix
from nmsviewer.gui.canvas.evidence import evidence_for
from nmsviewer.gui.render.shapes import upright
from nmsviewer.gui.state.results import Selection
from nmsviewer.model import Candidates, Classes, Dataset, Goal, ImageInfo, Scoring, Settings, Truth
from nmsviewer.model.arrays import counts_to_offsets
from nmsviewer.model.dataset import Mark
from tests.scenes import dataset_of

CAR, PERSON, TRUCK = range(3)
# For each image: its objects (box, label, visibility), and its candidates (box, label, score).
STREET = {
    "c.jpg": (
        [((10, 10, 50, 110), PERSON, 1), ((20, 10, 60, 110), PERSON, 0.1)],  # IoU 0.6
        [
            ((20, 10, 60, 110), PERSON, 0.8),  # suppressed
            ((10, 10, 50, 110), PERSON, 0.9),
            ((200, 200, 210, 220), PERSON, 0.6),  # background
        ],
    ),
    "a.jpg": (
        [((100, 100, 250, 200), TRUCK, 0.9), ((10, 10, 30, 30), CAR, 0.5)],
        [((10, 10, 30, 30), CAR, 0.22), ((100, 100, 250, 200), CAR, 0.7)],
    ),
    "b.jpg": (
        [((0, 0, 40, 90), PERSON, 0.5), ((100, 0, 150, 50), CAR, 1), ((0, 200, 9, 209), CAR, 1)],
        [((100, 0, 150, 50), CAR, 0.28)],
    ),
}
ERRORS = [
    "person: lost to NMS, in c.jpg",
    "truck: wrong class, in a.jpg",
    "car: low score, in a.jpg",
    "person: no candidate, in b.jpg",
    "car: no candidate, in b.jpg",
    "car 0.70: wrong class, in a.jpg",
    "person 0.60: background, in c.jpg",
]


def street(copies=1):
    objects, candidates = ([*side] * copies for side in zip(*STREET.values(), strict=True))

    def columns(images):
        rows = [row for image in images for row in image]
        return *map(np.array, zip(*rows, strict=True)), counts_to_offsets([*map(len, images)])

    boxes, labels, visibility, offsets = columns(objects)
    truth = replace(Truth.plain(boxes, labels, offsets), visibility=visibility)
    boxes, labels, scores, offsets = columns(candidates)
    names = [f"{copy or ''}{name}" for copy in range(copies) for name in STREET]
    return Dataset(
        tuple(ImageInfo(name, 10 + k, size=(300, 300)) for k, name in enumerate(names)),
        Classes((3, 7, 20), ("car", "person", "truck")),
        Candidates.ranked(boxes, scores, labels, offsets),
        truth,
    )


@pytest.fixture
def user(launch):
    return launch(street(), workspace="errors")


def crops(user):
    model = user.find("gallery").model()
    return [model.index(row, 0).data() for row in range(model.rowCount())]


def selected(user):
    return user.find("gallery").currentIndex().data()


def select(user, caption):
    user.click_row("gallery", crops(user).index(caption))


def click_cell(user, true, detected):
    view = user.find("confusion")
    model = view.model()
    names = [model.headerData(k, Qt.Vertical, Qt.DisplayRole) for k in range(model.rowCount())]
    index = model.index(names.index(true), names.index(detected))
    count = index.data()
    QTest.mouseClick(view.viewport(), Qt.LeftButton, pos=view.visualRect(index).center())
    user.wait()
    return count


def click_bar(user, name, x):
    plot = user.find(name)
    point = plot.mapFromScene(plot.plotItem.vb.mapViewToScene(QPointF(x, 0.5)))
    QTest.mouseClick(plot.viewport(), Qt.LeftButton, pos=point)
    user.wait()


def exported(user, path):
    user.answer(path)
    user.press("export errors")
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_gallery_has_a_row_for_each_error_and_explains_the_first(user):
    assert crops(user) == ERRORS
    assert "5 of 7 objects are missed: 1 lost to NMS" in user.read("error summary")
    assert (user.read("missed total"), user.read("false positives total")) == ("5", "2")
    assert "suppressed by person 0.90" in user.read("error explanation")
    assert user.read("error image") == "c.jpg · 40 × 100"
    assert user.find("gallery").current.outlines[0].title == "Missed: person, 10% visible"


def test_a_cause_shows_its_gain_and_opens_its_crops(user):
    card = user.find("missed: no_candidate")
    assert card.text() == "2 no candidate"
    assert card.accessibleDescription().endswith(f"recall +{2 / 7:.3f}")
    assert not user.sees("missed: capped")
    user.press("missed: no_candidate")
    assert crops(user) == ERRORS[3:5]
    user.press("missed: no_candidate")
    assert crops(user) == ERRORS


@pytest.mark.parametrize(
    ("menu", "choice", "rows"),
    [
        ("error kind", "Missed", [0, 1, 2, 3, 4]),
        ("error kind", "False positives", [5, 6]),
        ("error class", "car", [2, 4, 5]),
        ("class pair", "truck → car", [1]),
        ("error size", "Small", [2, 4, 6]),
        ("error size", "Large", [1, 5]),
        ("error visibility", "Under 25%", [0]),
        ("error sort", "Lowest score", [2, 6, 5, 1, 0, 3, 4]),
        ("error sort", "Smallest", [4, 6, 2, 3, 0, 5, 1]),
    ],
)
def test_filters_and_sorting(user, menu, choice, rows):
    user.choose(menu, choice)
    assert sorted(crops(user)) == sorted(ERRORS[row] for row in rows)
    assert crops(user)[:2] == [ERRORS[row] for row in rows[:2]]


def test_the_class_menu_governs_the_summary_the_causes_and_the_tables(user):
    user.choose("class filter", "car")
    assert "car, in 3 images · 2 of 3 objects are missed: 0 lost" in user.read("error summary")
    assert "(TP +1, FP +0, F1 0.400 to 0.667)" in user.read("error summary")
    assert user.find("missed: low_score").accessibleDescription().endswith("recall +0.333")
    user.tab("Images")
    assert user.rows("image table")[1] == ["a.jpg", "1", "1", "0", "1", "0", "1", "0"]
    user.tab("Overlaps")
    assert user.read("ceiling") == "Recall is 0.333, of a ceiling of 0.667"


def test_the_suggestion_and_a_remedy_are_one_click_away(user):
    user.press("apply")
    assert user.now.settings.iou >= 0.6 and user.read("missed total") == "4"
    assert selected(user) == ERRORS[0] and "was found by" in user.read("error explanation")
    assert not user.sees("apply")
    user.press("try suggestion")
    assert user.now.settings.score < 0.22 and crops(user) == [ERRORS[1], *ERRORS[3:]]
    assert not user.find("missed: suppressed").hasFocus()


def test_advice_keeps_the_goals_floor(user):
    user.window.state.edit(goal=Goal(min_precision=0.9, confidence=None))
    user.wait()
    assert "to meet the precision floor of 0.9" in user.read("error summary")
    user.press("try suggestion")
    assert nv.evaluate(street(), user.now.settings).metrics["precision"] >= 0.9
    select(user, next(crop for crop in crops(user) if "low score" in crop))
    assert user.read("error remedy").startswith("Breaks the precision floor of 0.9")


def test_of_poor_remedies_the_cheapest_is_shown_and_says_so(launch):
    pair = [[10, 10, 50, 110], [20, 10, 60, 110]]
    # Nine spare boxes, which a higher NMS IoU would keep and Soft-NMS decays away.
    found = [[100 * k, 200, 100 * k + 40, 300] for k in range(9)]
    spare = [[x1 + 11, y1, x2 + 11, y2] for x1, y1, x2, y2 in found]
    noise = [[100 * k, 400, 100 * k + 40, 500] for k in range(5)]
    scores = [0.9, 0.3, *[0.9] * 9, *[0.26] * 9, *[0.24] * 5]
    candidates = [[*b, s, 0] for b, s in zip(pair + found + spare + noise, scores, strict=True)]
    user = launch(dataset_of((candidates, [[*b, 0] for b in pair + found])), workspace="errors")
    assert user.read("error remedy").startswith("Not worth its cost.")
    assert user.read("error remedy").endswith("TP +1, FP +5")
    assert user.read("apply") == "Apply Anyway"


def test_with_a_class_chosen_the_suggestion_sets_that_classs_own_threshold(launch):
    user = launch(street(), workspace="errors", settings=Settings(class_score={3: 0.5}))
    user.choose("class filter", "car")
    assert "score threshold to 0.20 (TP +2, FP +0" in user.read("error summary")
    user.press("try suggestion")
    assert user.now.settings == Settings(class_score={3: 0.2}, only_classes=[3])
    assert user.read("missed total") == "1"


def test_the_neighbour_that_is_blamed_is_drawn(user):
    outlines = user.find("gallery").current.outlines
    boxes = {one.title: upright(one.corners)[0].tolist() for one in outlines}
    assert boxes["Its neighbour"] == [10, 10, 50, 110]
    user.press("open in photo")
    assert evidence_for(user.now.explanation, closest_call=False).neighbour == 0


def test_an_object_off_the_frame_says_so_and_is_offered_clipping_whatever_its_cause(launch):
    boxes = [[0, 0, 100, 39, 0.9, 0], [0, 0, 100, 60, 0.85, 0]]
    dataset = dataset_of((boxes, [[0, 0, 100, 100, 0], [150, 30, 190, 80, 0]]))
    dataset = replace(dataset, images=(replace(dataset.images[0], size=(200, 40)),))
    user = launch(dataset, workspace="errors")
    user.window.state.edit(scoring=Scoring(clip=False))
    user.wait()
    select(user, next(crop for crop in crops(user) if "lost to NMS" in crop))
    assert user.read("error remedy").startswith("Clip")
    user.click_row("gallery", 1)
    assert user.read("error explanation").endswith("80% lies off the frame.")


def test_the_gains_name_their_match_iou(user):
    assert "mAP@0.5 " in user.read("about the gains")
    user.window.state.adjust_scoring(match_iou=0.75)
    user.choose("class filter", "car")
    assert " AP@0.75 " in user.read("about the gains")


def test_a_crop_of_the_wrong_class_names_the_other(user):
    reasons = [user.find("gallery").model().item(row).reason for row in (0, 1, 5)]
    assert reasons == ["lost to NMS", "detected as car", "labelled truck"]


def test_a_duplicate_under_another_class_can_give_the_label_its_class(launch):
    box = [0, 0, 50, 50]
    user = launch(dataset_of(([[*box, 0.9, 0], [*box, 0.8, 1]], [[*box, 0]])), workspace="errors")
    user.press("change class")
    assert user.now.dataset.truth.labels.tolist() == [1]


def test_enter_opens_an_error_in_the_photo(user):
    select(user, ERRORS[5])
    user.key(Qt.Key_Return)
    assert (user.now.workspace, user.now.image) == ("photo", 1)
    assert user.now.selected == Selection("candidate", 1)
    assert "truck" in user.read("explanation")
    assert (user.on_screen(250, 200) - user.on_screen(100, 100)).x() > 100


def test_a_drag_is_one_change_whose_mended_and_new_errors_can_be_seen(user):
    assert not user.sees("new errors")
    slider = user.slider("score")
    handle = QPoint(round(0.25 * slider.width()), slider.height() // 2)
    QTest.mousePress(slider, Qt.LeftButton, pos=handle)
    for value in (0.1, 0.4, 0.65):
        user.slide("score", value)
    QTest.mouseRelease(slider, Qt.LeftButton, pos=handle)
    user.wait()
    assert (user.read("mended errors"), user.read("new errors")) == ("1 mended", "1 new")
    user.press("new errors")
    assert crops(user) == ["car: low score, in b.jpg"]
    user.press("mended errors")
    assert crops(user) == [ERRORS[6]]
    user.slide("score", 0.66)
    assert crops(user) == [] and user.read("mended errors") == "0 mended"


def test_the_selection_keeps_its_place_as_errors_come_and_go(launch):
    user = launch(street(40), workspace="errors")
    gallery = user.find("gallery")
    select(user, "person: no candidate, in 20b.jpg")
    top, row = gallery.visualRect(gallery.currentIndex()).top(), gallery.currentIndex().row()
    user.slide("iou", 0.7)
    assert selected(user) == "person: no candidate, in 20b.jpg"
    assert gallery.currentIndex().row() == row - 40
    assert gallery.visualRect(gallery.currentIndex()).top() == top


MARKS = frozenset(
    {
        Mark("a.jpg", "wrong_label", "car", (10, 10, 30, 30)),
        Mark("a.jpg", "wrong_label", "truck", (100, 100, 250, 200)),
        Mark("c.jpg", "unlabelled", "person", (200, 200, 210, 220)),
    }
)


def test_marks_are_exported_even_when_their_error_has_gone(launch, tmp_path):
    user = launch(street(), workspace="errors", marks=MARKS)
    user.choose("error kind", "Marked")
    assert crops(user) == [ERRORS[row] for row in (1, 2, 5, 6)]
    user.slide("score", 0.2)
    rows = exported(user, tmp_path / "errors.csv")
    assert len(rows) == 6 + 1
    assert [(r["kind"], r["class"], float(r["x2"]), r["mark"]) for r in rows if r["mark"]] == [
        ("FP", "person", 210, "unlabelled"),
        ("FN", "truck", 250, "wrong_label"),
        ("FP", "car", 250, "wrong_label"),
        ("", "car", 30, "wrong_label"),
    ]


def test_marks_change_no_figure_until_they_are_applied(launch):
    user = launch(street(), workspace="errors", marks=MARKS)
    assert crops(user) == ERRORS
    user.press("apply marks")
    assert crops(user) == [ERRORS[0], *ERRORS[3:5], "car 0.70: background, in a.jpg"]
    assert not user.sees("apply marks")


def test_each_key_corrects_the_truth_and_is_undone(user):
    for key, row, mended in (
        (Qt.Key_A, 6, [6]),
        (Qt.Key_Delete, 3, [3]),
        (Qt.Key_Backspace, 3, [3]),
        (Qt.Key_C, 5, [1, 5]),
        (Qt.Key_C, 1, [1, 5]),
    ):
        select(user, ERRORS[row])
        user.key(key)
        assert crops(user) == [one for k, one in enumerate(ERRORS) if k not in mended]
        user.menu("Undo")
        assert crops(user) == ERRORS


def test_after_a_label_is_deleted_the_next_crop_is_selected(user):
    user.choose("error sort", "Largest")
    select(user, ERRORS[1])  # the small car of that image then takes its number
    user.key(Qt.Key_Delete)
    assert selected(user) == "car 0.70: background, in a.jpg"


def test_a_label_takes_the_box_that_fits_better(launch):
    user = launch(dataset_of(([[0, 0, 50, 20, 0.9, 0]], [[0, 0, 50, 50, 0]])), workspace="errors")
    user.press("take box")
    assert user.now.dataset.truth.boxes.tolist() == [[0, 0, 50, 20]] and crops(user) == []


def test_many_errors_are_corrected_at_once_and_the_filter_stays(launch):
    user = launch(street(3), workspace="errors")
    user.choose("error kind", "False positives")
    select(user, ERRORS[6])
    QTest.keyClick(user.find("gallery"), Qt.Key_A, Qt.ControlModifier)
    user.press("add object")
    assert len(user.now.dataset.truth) == 3 * (7 + 2) and crops(user) == []


def test_the_likeliest_label_errors_are_where_the_model_is_surest(user):
    user.choose("error sort", "Likeliest label error")
    assert {*crops(user)[:2]} == {ERRORS[1], ERRORS[5]} and crops(user)[2] == ERRORS[6]


def test_next_follows_the_table_of_images(user):
    user.tab("Images")
    assert user.rows("image table") == [
        ["c.jpg", "2", "2", "1", "1", "0", "1", "0"],
        ["a.jpg", "2", "1", "0", "1", "0", "2", "-1"],
        ["b.jpg", "3", "1", "1", "0", "0", "2", "-2"],
    ]
    user.sort_by("image table", 7)
    user.click_row("image table", 0)
    user.key(Qt.Key_Return)
    assert (user.now.workspace, user.now.image) == ("photo", 2)
    user.menu("Next Image")
    assert user.now.image == 1
    user.tab("Errors")
    user.type("image search", "C.J")
    assert [row[0] for row in user.rows("image table")] == ["c.jpg"]


@pytest.mark.parametrize(
    ("true", "detected", "rows"),
    [("truck", "car", [1]), ("person", "(background)", [0, 3]), ("(background)", "person", [6])],
)
def test_a_confusion_cell_opens_as_many_crops_as_it_counts(user, true, detected, rows):
    user.tab("Confusion")
    assert "agree" in user.read("confusion difference")
    assert [row[1:] for row in user.rows("causes and matrix")] == [["1", "1"]] * 2
    assert click_cell(user, true, detected) == str(len(rows))
    assert crops(user) == [ERRORS[row] for row in rows]
    user.press("clear filters")
    assert crops(user) == ERRORS


def test_the_matrix_is_that_of_the_library(launch, tmp_path):
    user = launch(workspace="errors")
    dataset, names = user.now.dataset, [*user.now.dataset.classes.names, "(background)"]
    matrix = confusion_matrix(Run(dataset, user.now.settings, user.now.scoring))
    user.tab("Confusion")
    cells = {tuple(row.values()) for row in exported(user, tmp_path / "confusion.csv")}
    assert cells == {(names[a], names[b], str(matrix[a, b])) for a, b in np.argwhere(matrix)}


def test_the_matrix_of_20000_classes_is_shown(launch):
    count = 20_000
    boxes = np.repeat(np.arange(count)[:, None] * 20.0, 4, axis=1) + np.array([0, 0, 10, 10])
    labels, offsets = np.arange(count), np.arange(0, count + 1, 50)
    dataset = Dataset(
        tuple(ImageInfo(f"{k}.jpg", k) for k in range(count // 50)),
        Classes(tuple(range(count)), tuple(f"class {k}" for k in range(count))),
        Candidates.ranked(boxes, np.full(count, 0.9), np.roll(labels, -1), offsets),
        Truth.plain(boxes, labels, offsets),
    )
    user = launch(dataset, workspace="errors")
    user.tab("Confusion")
    assert click_cell(user, "class 2", "class 3") == "1"
    assert crops(user) == ["class 2: wrong class, in 0.jpg"]


def test_a_bar_of_overlaps_opens_its_misses(user):
    user.tab("Overlaps")
    assert user.read("ceiling") == f"Recall is {2 / 7:.3f}, of a ceiling of {4 / 7:.3f}"
    click_bar(user, "overlaps", 0.62)
    assert crops(user) == ERRORS[:1]


def test_without_truth_there_are_close_calls_counts_and_scores(launch):
    user = launch(replace(street(), truth=None), workspace="errors", settings=Settings(iou=0.58))
    assert crops(user) == [
        "person 0.80: just suppressed, in c.jpg",
        "car 0.28: just high enough, in b.jpg",
        "car 0.22: just too low, in a.jpg",
    ]
    assert not user.sees("add object") and not user.sees("error visibility")
    user.tab("Scores")
    click_bar(user, "scores", 0.62)
    assert crops(user) == ["person 0.60: kept, in c.jpg"]
    for title, name, first in (
        ("Images", "image table", "c.jpg"),
        ("Classes", "class table", "car"),
    ):
        bar = user.find("error views")
        bar.setCurrentIndex([bar.tabText(k) for k in range(bar.count())].index(title))
        assert user.rows(name)[0][:3] == [first, "3", "2"]


def test_other_data_clears_the_filter_and_the_last_change(user):
    user.press("missed: low_score")
    user.slide("score", 0.26)
    user.window.state.open(street(2))
    assert crops(user) == []
    user.wait()
    assert len(crops(user)) == 14 and not user.sees("new errors")


def test_the_overlaps_mark_the_chosen_class_s_own_threshold(launch):
    user = launch(street(), workspace="errors", settings=Settings(class_iou={7: 0.8}))
    user.tab("Overlaps")
    [line] = [item for item in user.find("overlaps").items() if isinstance(item, InfiniteLine)]
    assert line.value() == 0.5
    user.choose("class filter", "person")
    assert line.value() == 0.8


def test_a_change_in_the_step_through_is_not_the_last_change(launch):
    user = launch(workspace="errors")
    user.menu("Step Through")
    user.slide("iou", 0.2)
    user.tab("Errors")
    assert user.now.settings.iou == 0.5 and not user.sees("mended errors")
    user.slide("iou", 0.2)
    assert user.sees("mended errors")


def test_the_best_remedy_can_be_applied_without_scrolling(launch):
    user = launch(workspace="errors")
    user.menu("Compare")
    user.window.resize(1100, 600)
    user.wait()
    button = user.find("apply")
    assert button.visibleRegion().boundingRect() == button.rect()
