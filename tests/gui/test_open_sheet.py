"""The Open sheet: its fields, its preview, and each way to answer a question in it."""

import shutil

import pytest
from PIL import Image
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel

from nmsviewer.cli import main
from nmsviewer.gui.app import application
from nmsviewer.gui.text import as_control
from nmsviewer.io.common.files import sample_source
from nmsviewer.model import Option, Source
from nmsviewer.present.looks import TRUE_POSITIVE


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (400, 400)).save(tmp_path / "a.png")
    return tmp_path / "a.png"


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def answers(user):
    return [one for one in user.dialog.findChildren(QAbstractButton, "reading") if one.isVisible()]


def test_each_answer_about_the_columns_is_drawn(user, photo, write):
    user.drop(photo, write("a.txt", "cat 0.9 10 20 100 120\ncat 0.8 30 40 150 160\n"))
    assert not any("--" in label.text() for label in user.dialog.findChildren(QLabel))
    drawn = set()
    for answer in sorted(answers(user), key=lambda one: "score x y w h" in one.accessibleName()):
        answer.click()
        user.wait()
        drawn.add(user.pixels("preview").tobytes())
    assert len(drawn) == len(answers(user)) > 1
    assert user.find("candidates column 5").currentText() == "Width"
    user.press("open")
    assert user.now.dataset.candidates.boxes[0].tolist() == [10, 20, 110, 140]


def test_open_waits_for_the_users_own_answer_about_each_side(user, photo, write):
    user.menu("Open…")
    user.fill("model or candidates", write("a.txt", "cat 0.9 10 20 100 120"))
    assert not user.find("open").isEnabled() and not any(one.isChecked() for one in answers(user))
    assert user.read("prompt") == "Which is right?"
    answers(user)[0].click()
    user.fill("photos", photo)
    assert user.find("open").isEnabled() and "on the objects" in user.read("prompt")
    user.fill("ground truth", write("t.txt", "cat 200 200 250 250"))
    assert not user.find("open").isEnabled() and user.sees("truth column 1")
    user.choose("truth column 4", "Width")
    user.press("open")
    assert user.now.dataset.truth.boxes.tolist() == [[200, 200, 450, 450]]
    assert user.now.dataset.candidates.boxes.tolist() == [[10, 20, 100, 120]]


def test_the_menus_follow_the_answer_about_a_bbox_and_not_the_wheel(user, write):
    user.drop(write("c.json", '[{"class": "car", "confidence": 0.8, "bbox": [50, 40, 80, 60]}]'))
    menu = user.find("candidates column 3")
    assert user.find("candidates column 5").currentText() == "Right, x2"
    answers(user)[2].click()
    user.wait()
    turn = QPoint(), QPoint(0, -120), Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False
    QApplication.sendEvent(menu, QWheelEvent(QPointF(5, 5), QPointF(5, 5), *turn))
    assert menu.currentText() == "Centre x"
    assert "bbox[0]" in [label.text() for label in user.dialog.findChildren(QLabel)]


def test_the_sample_rows_have_boxes_and_plain_headings_are_filled_in(user, photo, write):
    user.menu("Open…")
    user.fill("photos", photo)
    rows = "".join(f"{name},,,,,\n" for name in "bcdef") + "a,71,2,3,4,0\na,1,2,3,4,1"
    user.fill("ground truth", write("t.csv", "scan,x,y,w,h,iscrowd\n" + rows))
    assert "71" in [label.text() for label in user.dialog.findChildren(QLabel)]
    assert "1 object and 1 ignored" in user.read("input summary")
    assert user.read("prompt") == "Which is right?"  # no answer moves a box
    user.fill("ground truth", write("u.csv", "frame_no,a,b,c,d,e,f,g\n1,2,3,4,5,6,7,8"))
    assert user.find("truth column 1").currentText() == "Frame"


def test_an_empty_folder_leaves_the_sheet_open_and_clear_all_empties_it(user, photo, tmp_path):
    (folder := tmp_path / "nothing").mkdir()
    user.menu("Open…", folder)
    user.fill("photos", photo)
    user.press("whole folder")
    assert "found no images" in user.read("input summary") and user.read("photos") == str(photo)
    user.fill("model or candidates", "model.onnx")
    user.press("clear all")
    assert (user.read("photos"), user.read("model or candidates")) == ("", "")
    assert not user.sees("detect")


def test_a_rare_table_is_described_in_the_menus_over_its_columns(user, photo, write):
    user.drop(photo, write("a.csv", "up,7,<b>cat</b>,20,10,0.5,120,100,x\n"))
    assert "Say what each column holds" in user.read("input summary")
    assert user.count_pixels(TRUE_POSITIVE, "preview") == 0
    meanings = {3: "Class", 4: "Top, y1", 5: "Left, x1", 6: "Score", 7: "Bottom, y2"}
    for column, meaning in meanings.items():
        user.choose(f"candidates column {column}", meaning)
    assert not user.find("open").isEnabled()
    assert user.read("input summary").endswith("still lacks: Right, x2.")
    user.choose("candidates column 8", "Right, x2")
    assert user.count_pixels(TRUE_POSITIVE, "preview") > 0
    user.choose("candidates column 8", "Width")  # and so Bottom is Height
    user.press("open")
    assert user.now.dataset.candidates.boxes.tolist() == [[10, 20, 110, 140]]
    assert user.now.dataset.classes.names == ("<b>cat</b>",)


def test_class_numbers_are_paired_with_names_in_the_table(user, write):
    boxes = [f"{50 * k},0,{50 * k + 40},40" for k in range(4)]
    truth = "".join(
        f"a,{name},{box}\n" for name, box in zip(["dog", "hen"] * 2, boxes, strict=True)
    )
    found = "".join(f"a,{k},0.9,{box}\n" for k, box in zip([7, 3, 7, 5], boxes, strict=True))
    user.drop(
        write("t.csv", "image,class,x1,y1,x2,y2\n" + truth),
        write("c.csv", "image,class,score,x1,y1,x2,y2\n" + found),
    )
    assert user.find("class of 7").currentText() == "dog"
    for number in (3, 5):
        user.choose(f"class of {number}", "hen")
    user.press("open")
    assert (user.read("precision"), user.read("recall")) == ("1.000", "1.000")


def test_other_files_forget_the_answers_about_the_earlier_ones(user, photo, write):
    user.drop(photo, write("a.txt", "cat 0.9 10 20 100 120\n"))
    user.fill("model or candidates", write("a.csv", "score,x1,y1,x2,y2\n0.5,1,2,30,40\n"))
    assert not answers(user)
    user.press("open")
    assert user.now.dataset.candidates.boxes.tolist() == [[1, 2, 30, 40]]


def test_a_folder_of_two_models_asks_which(user, tmp_path):
    folder = shutil.copytree(sample_source().truth.parent, tmp_path / "data")
    shutil.copytree(folder / "candidates", folder / "second")
    user.menu("Open…", folder)
    user.press("whole folder")
    answers(user)[1].click()
    user.wait()
    user.press("open")
    assert user.now.loaded.source.candidates == folder / "second"


def test_the_options_settle_how_a_file_is_read(user, write):
    user.menu("Open…")
    user.fill("model or candidates", write("a.txt", "0.9 0.5 0.5 0.2 0.4\n"))
    user.fill("candidates' columns", "score cx cy w h")
    assert user.sees("image size")  # the error names it, so the options have unfolded
    user.fill("image size", "large")
    assert "'large'" in user.read("input summary") and "“Image size”" in user.read("input summary")
    assert not user.find("open").isEnabled()
    user.fill("image size", "200 x 100")
    user.press("open")
    assert user.now.dataset.candidates.boxes.tolist() == [[80, 30, 120, 70]]


def test_a_file_of_tags_is_among_the_options(user, photo, write):
    user.menu("Open…")
    user.fill("photos", photo)
    user.fill("tags", write("tags.csv", "image,light\na.png,night\n"))
    user.press("open")
    assert dict(user.now.dataset.images[0].tags)["light"] == "night"


def test_advice_names_each_input_option_by_its_label(user):
    user.menu("Open…")
    labels = " ".join(label.text() for label in user.dialog.findChildren(QLabel)).lower()
    options = Source().options.keys() - {"where", "edits"}  # from the bar, and from Review
    named = {as_control(Option(name)) for name in options}
    assert len(named) == len(options)
    assert all(name.strip("“”").lower() in labels for name in named)
    assert as_control(Option("truth_units", "normalised")) == "“Truth's units: Normalised”"


def test_a_path_is_read_once_it_is_typed_to_its_end_or_dropped(user, photo, write):
    user.menu("Open…")
    QTest.keyClicks(user.find("photos"), str(photo))
    assert not user.window.busy
    QTest.keyClick(user.find("photos"), Qt.Key_Return)
    user.wait()
    assert user.read("input summary") == "1 image"
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(write("a.txt", "0 0.5 0.5 0.2 0.2")))])
    event = QDropEvent(QPointF(5, 5), Qt.CopyAction, data, Qt.LeftButton, Qt.NoModifier)
    user.find("ground truth").parent().dropEvent(event)
    user.wait()
    assert user.read("input summary") == "1 image, 1 object"


def test_boxes_without_their_photos_offer_to_add_them(user, photo, write):
    user.drop(write("c.csv", "image,score,x1,y1,x2,y2\na.png,0.5,1,2,30,40\n"))
    user.press("add photos")
    user.fill("photos", photo)
    user.press("open")
    assert user.now.dataset.images[0].path == photo and not user.sees("add photos")


def test_the_last_project_comes_back_on_the_next_start(launch, photo, write, monkeypatch):
    def start(*arguments):
        shown = []

        def run(window):
            application.wait_until_idle(window)
            shown.append(window.state.now)

        monkeypatch.setattr(application, "run", run)
        assert main(list(arguments)) == 0
        return shown[0]

    user = launch(Source(candidates=write("a.csv", "score,x1,y1,x2,y2\n1,1,2,3,4"), images=photo))
    user.slide("iou", 0.62)
    user.menu("Save Project", project := photo.with_name("work.json"))
    user.window.close()
    assert ((now := start()).project, now.settings.iou) == (project, 0.62)
    assert start("--score", "0").loaded.source == sample_source()
    project.unlink()
    assert "work.json was open last time" in start().message.text
    assert ((now := start()).message, now.loaded.source) == (None, sample_source())
