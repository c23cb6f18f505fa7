"""Two models in the window, on generated data whose counts can be worked out by hand."""

import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.gui.app import application
from nmsviewer.gui.state.computations import METRICS
from nmsviewer.gui.state.opened import Models
from nmsviewer.io import from_arrays
from nmsviewer.io.project import open_project
from nmsviewer.model import Goal, Source
from tests.gui.user import User
from tests.scenes import dataset_of

IMAGES = 24
LEFT, MIDDLE, RIGHT = [10, 10, 40, 40], [80, 10, 40, 40], [150, 10, 40, 40]
EMPTY = [10, 100, 40, 40]
CAT, DOG, HEN = 7, 3, 12


def write_model(path, boxes_in):
    rows = [
        {"image_id": 100 - 3 * k, "category_id": category, "bbox": box, "score": score}
        for k in range(IMAGES)
        for category, box, score in boxes_in(k)
    ]
    path.write_text(json.dumps(rows))
    return path


@pytest.fixture
def files(tmp_path):
    """Each image has two cats and a dog. `new` finds both cats, and `old` one, and six dogs."""
    ids = [100 - 3 * k for k in range(IMAGES)]
    objects = [(i, c, box) for i in ids for c, box in ((CAT, LEFT), (DOG, MIDDLE), (CAT, RIGHT))]
    truth = {
        "images": [{"id": i, "file_name": f"{i}.jpg", "width": 200, "height": 150} for i in ids],
        "categories": [{"id": CAT, "name": "cat"}, {"id": DOG, "name": "dog"}],
        "annotations": [
            {"id": k, "image_id": i, "category_id": c, "bbox": box}
            for k, (i, c, box) in enumerate(objects, 1)
        ],
    }
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    new = [(CAT, LEFT, 0.9), (CAT, RIGHT, 0.8), (CAT, EMPTY, 0.605)]
    write_model(tmp_path / "new.json", lambda _: new)
    old = [(CAT, EMPTY, 0.305), (CAT, LEFT, 0.4), (CAT, RIGHT, 0.1)]
    write_model(tmp_path / "old.json", lambda k: old + [(DOG, MIDDLE, 0.45)] * (k < 6))
    write_model(tmp_path / "third.json", lambda _: [(HEN, EMPTY, 0.9), (DOG, MIDDLE, 0.7)])
    return tmp_path


@pytest.fixture
def single(launch, files):
    return launch(Source(candidates=files / "new.json", truth=files / "truth.json"))


@pytest.fixture
def both(single, files):
    single.other_model("File of Candidates", files / "old.json")
    return single


def sides(user):
    return [user.read(f"side {letter}").partition(" · ")[0] for letter in "ab"]


def test_each_canvas_shows_and_explains_its_own_model(both):
    assert sides(both) == ["old.json", "new.json"]
    assert both.read("recall change") == f"{(48 - 30) / 72:+.3f}"
    both.tab("Side by Side")
    both.click_at(30, 120, "baseline canvas")
    assert both.read("explanation").startswith("A: ")
    assert "cat 0.31" in both.read("explanation")
    both.click_at(30, 120)
    assert "B: cat 0.6" in both.read("explanation")
    b = both.now.result
    assert b.outcome.boxes[b.unshared, 0].tolist() == [RIGHT[0]]


def test_a_remedy_for_the_other_model_changes_that_model(both):
    both.tab("A")
    both.click_at(150, 30)
    both.press("apply")
    assert both.now.baseline.score < 0.1
    assert both.now.settings == nv.Settings()


def test_the_table_and_the_gallery_count_the_objects_gained_and_lost(both):
    both.tab("Tune")
    both.tab("Models")
    assert both.rows("models")[2][:4] == ["Recall", "0.417", "0.667", "+0.250"]
    assert "better" in both.rows("models")[2][-1]
    assert [row[:2] for row in both.rows("models by class")] == [["cat", "48"], ["dog", "24"]]
    assert both.read("gained and lost") == "Objects found only by B: 24. Found only by A: 6."
    both.choose("class filter", "dog")
    assert both.read("gained and lost") == "Objects found only by B: 0. Found only by A: 6."
    both.choose("class filter", "All classes")
    both.press("see in errors")
    gallery = both.find("gallery").model()
    assert gallery.rowCount() == 24 + 24  # B's own misses and false positives
    for name, count in (("gained", 24), ("lost", 6)):
        both.press(f"{name} errors")
        assert (both.read(f"{name} errors"), gallery.rowCount()) == (f"{count} {name}", count)


def test_the_tables_follow_the_goal_and_a_lower_count_error_is_better(both):
    both.tab("Tune")
    both.tab("Models")
    assert len(both.rows("models")) == 4
    both.choose("goal", "Least count error")
    assert both.read("comparison").startswith("B (new.json) is better than A (old.json) in count")
    title, *values, _, verdict = both.rows("models")[-1]
    assert (title, values, verdict) == ("Count error", ["0.750", "0.000", "-0.750"], "▲ better")
    assert both.rows("models by class")[1][:4] == ["dog", "24", "0.750", "1.000"]


def test_the_export_names_the_side_that_it_is_for(both):
    both.menu("ONNX Model with NMS")
    assert both.sees("save model") and "B (new.json)" in both.read("exported side")
    both.press("swap")
    both.menu("Settings as Code")
    assert both.sees("code") and "B (old.json)" in both.read("exported side")


def test_each_side_is_tuned_to_its_own_best_and_undone_together(both):
    both.tab("Tune")
    both.window.state.set(goal=Goal(min_precision=0.9, confidence=None))
    both.press("tune both")
    assert (both.now.baseline.score, both.now.settings.score) == (0.31, 0.61)
    assert both.rows("before and after")[0] == ["Score", "0.25", "0.31", "0.25", "0.61"]
    both.menu("Undo")
    assert both.now.baseline == both.now.settings == nv.Settings()


@pytest.mark.parametrize(
    ("button", "expected"),
    [
        ("open as a", ["third.json", "new.json"]),
        ("open as b", ["old.json", "third.json"]),
        ("cancel", ["old.json", "new.json"]),
    ],
)
def test_a_model_dropped_while_comparing_replaces_one_side(both, files, button, expected):
    both.drop(files / "third.json")
    both.press(button)
    assert sides(both) == expected


def test_enter_opens_a_dropped_model_as_the_baseline(both, files):
    both.drop(files / "third.json")
    QTest.keyClick(both.dialog, Qt.Key_Return)
    both.wait()
    assert sides(both) == ["third.json", "new.json"]


def test_two_models_differ_in_the_false_positives_that_lie_on_none_of_the_others(launch):
    shared, own = [100, 0, 150, 50, 0.9, 0], [200, 0, 250, 50, 0.8, 0]
    a, b = (dataset_of((boxes, [[0, 0, 50, 50, 0]])) for boxes in ([shared], [own, shared]))
    models = Models.of(a, b)
    user = launch(models.b, models=models, workspace="errors")
    user.press("new errors")
    assert user.read("new errors") == "1 FP new" and not user.sees("mended errors")
    assert user.find("gallery").current.title == "class 0 0.80"


def test_a_model_dropped_while_comparing_settings_leaves_a_as_it_was(single, files):
    single.menu("Compare")
    single.drop(files / "old.json")
    single.press("open as b")
    assert sides(single) == ["new.json", "old.json"]
    single.drop(files / "third.json")
    single.press("open alone")
    assert not single.sees("side a")
    assert single.now.loaded.source.candidates.name == "third.json"


def test_both_sides_count_the_same_classes_though_the_models_have_others(single, files):
    alone = single.now.loaded
    single.other_model("File of Candidates", files / "third.json")
    assert "FP 24" in single.read("counts")
    assert single.now[METRICS]["A"].evaluation.metrics["fp"] == 0  # the truth knows no hens
    single.window.state.adjust(only_classes=[CAT, DOG, HEN])
    single.wait()
    assert single.now[METRICS]["A"].evaluation.metrics["fp"] == 24
    single.window.state.adjust(only_classes=[DOG])
    single.wait()
    of_a = single.now[METRICS]["A"].evaluation.metrics
    assert (of_a["tp"], of_a["fp"], of_a["fn"]) == (24, 0, 0)
    single.menu("Compare")
    assert single.now.loaded is alone


def test_swapping_and_learning_keep_each_model_with_its_settings(both):
    both.slide("score", 0.7)
    both.press("swap")
    both.menu("Step Through")
    both.tab("Photo")
    assert sides(both) == ["new.json", "old.json"]
    assert (both.now.baseline.score, both.now.settings.score) == (0.7, 0.25)
    assert both.read("recall change") == "-0.250"


def test_other_truth_is_read_for_both_models(both, files):
    truth = json.loads((files / "truth.json").read_text())
    truth["annotations"] = [one for one in truth["annotations"] if one["bbox"] != RIGHT]
    (files / "fewer.json").write_text(json.dumps(truth))
    both.drop(files / "fewer.json")
    assert sides(both) == ["old.json", "new.json"]
    assert both.read("recall change") == f"{(24 - 30) / 48:+.3f}"


def test_a_file_that_is_no_model_changes_nothing(both, files):
    (files / "bad.json").write_text("[{")
    both.other_model("File of Candidates", files / "bad.json")
    assert "bad.json" in both.read("message")
    assert sides(both) == ["old.json", "new.json"]


def test_a_project_keeps_the_other_model_its_settings_and_the_goal(both, files):
    assert both.window.isWindowModified()
    both.slide("score", 0.35)
    both.press("copy to a")
    both.slide("score", 0.7)
    both.menu("Save Project", files / "old.json")  # an input
    assert both.window.isWindowModified()
    both.menu("Save Project", files / "work.json")
    assert not both.window.isWindowModified()
    both.tab("Tune")
    both.choose("goal", "Recall at least")
    assert both.window.isWindowModified()
    both.menu("Save Project")
    assert open_project(files / "work.json").goal == Goal(min_recall=0.9)

    both.choose("goal", "Best F1")
    both.menu("Compare")
    asked = both.reply(QMessageBox.Discard)
    both.drop(files / "work.json")
    assert (len(asked), sides(both)) == (1, ["old.json", "new.json"])
    assert (both.now.baseline.score, both.now.settings.score) == (0.35, 0.7)
    assert both.find("goal").currentText() == "Recall at least"
    assert not both.window.isWindowModified()


def test_compare_gives_a_saved_project_the_figures_of_the_window(both, files, capsys):
    both.slide("score", 0.7)
    both.menu("Save Project", files / "work.json")
    assert main(["compare", str(files / "work.json"), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["a"]["name"], report["a"]["settings"]["score"]) == ("old.json", 0.25)
    assert f"{report['difference']['F1']['value']:+.3f}" == both.read("F1 change")


def test_view_against_opens_both(files, qtbot, monkeypatch):
    seen = []

    def look(window):
        user = User(window, monkeypatch)
        user.wait()
        seen.append((sides(user), user.now.baseline.score))

    monkeypatch.setattr(application, "wait_until_idle", look)
    monkeypatch.chdir(files)
    flags = "--candidates new.json --truth truth.json --against old.json --score 0.3"
    assert main(["view", *flags.split(), "--screenshot", "out.png"]) == 0
    assert seen == [(["old.json", "new.json"], 0.3)]


def test_rotated_boxes_that_only_share_their_hull_are_not_alike(launch):
    a, b = (
        from_arrays(None, [[100, 100, 120, 20, turn], [300, 100, 120, 20, 0.3]], [0.9, 0.8])
        for turn in (0.8, -0.8)
    )
    models = Models.of(a, b)
    result = launch(models.b, models=models).now.result
    assert result.unshared.tolist() == [True, False]
    assert result.baseline.unshared.tolist() == [True, False]


@pytest.fixture
def pets(both):
    """Cats and dogs are one class."""
    both.menu("Thresholds by Class")
    both.type("class map", "cat=pet, dog=pet")
    both.press("close")
    return both


def test_the_report_on_a_merged_group_covers_all_its_classes(pets, tmp_path):
    assert pets.read("F1") == "0.667"
    pets.menu("Report", tmp_path / "report.html")
    assert "in F1, 0.667 against" in (tmp_path / "report.html").read_text("utf-8")


def test_a_merged_group_can_be_made_the_only_one_that_counts(pets, files):
    pets.other_model("File of Candidates", files / "third.json")
    pets.tab("Tune")
    pets.press("follow advice")
    assert pets.now.settings.only_classes == (DOG,)  # the lower of the two ids
    assert pets.read("coverage").startswith("B: 24 images, pet")
