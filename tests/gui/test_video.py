from collections import Counter
from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

import nmsviewer as nv
from nmsviewer.gui.canvas.canvas import CanvasPair
from nmsviewer.gui.errors.crops import CropRequest, cut_crops
from nmsviewer.io import load_source
from nmsviewer.io.open import open_paths
from nmsviewer.model import Settings, Source
from nmsviewer.present.looks import MISSED
from tests.inference.test_detect import NAMES, tiny_model
from tests.videos import HEIGHT, WIDTH, number_in, write_passing, write_video

SETTINGS = Settings(iou=0.45)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clip")
    candidates, truth = write_passing(folder)
    return Source(candidates=candidates, truth=truth, images=write_video(folder / "clip.mp4", 24))


def frame_on_canvas(user):
    """The number that the canvas's own pixels spell."""
    pixels, corner, end = user.pixels(), user.on_screen(0, 0), user.on_screen(WIDTH, HEIGHT)
    rows = [corner.y() + y * (end.y() - corner.y()) // HEIGHT for y in range(HEIGHT)]
    columns = [corner.x() + x * (end.x() - corner.x()) // WIDTH for x in range(WIDTH)]
    return number_in(pixels[rows][:, columns])


def scrub(user, frame):
    user.slider("timeline").setValue(frame - 1)
    user.wait()


def follow_dropout(launch, clip):
    """Returns a user who follows track 7, at frame 10."""
    user = launch(clip, settings=SETTINGS)
    user.tab("Dropouts")
    user.click_row("dropouts", 0)
    return user


def test_an_object_missed_in_many_frames_is_one_card(launch, clip):
    user = launch(clip, settings=SETTINGS, workspace="errors")
    cards = user.find("gallery").model()
    assert [cards.item(row).frames for row in range(cards.rowCount())] == ["3 frames, 10–12", ""]
    user.press("every frame")
    assert cards.rowCount() == 4 == int(user.read("missed total"))


def test_the_cards_of_a_cause_add_up_to_its_misses(launch, data):
    folder = data / "video" / "frames-301-350"
    source = open_paths([folder], Source()).source
    user = launch(source, settings=Settings(score=0.6), workspace="errors")
    cards, frames = user.find("gallery").model(), Counter()
    for item in map(cards.item, range(cards.rowCount())):
        if item.kind.is_object:
            frames[item.cause.name] += int(item.frames.split()[0]) if item.frames else 1
    assert frames == Counter(nv.explain(user.now.loaded, user.now.settings).misses)


def test_photos_have_no_timeline(user, clip):
    assert not user.sees("timeline")
    user.drop(clip.images)
    assert user.sees("timeline")
    user.menu("Open the Sample")
    assert not user.sees("timeline")


def test_scrubbing_shows_the_frame_and_its_errors(launch, clip):
    user = launch(clip, settings=SETTINGS)
    for frame, errors in ((17, "0 FP, 0 FN"), (11, "0 FP, 1 FN")):
        scrub(user, frame)
        assert frame_on_canvas(user) == frame
        assert user.read("frame place") == f"Frame {frame}: {errors}"
    user.slide("iou", 0.9)
    assert user.read("frame place") == "Frame 11: 0 FP, 0 FN"
    bars = user.find("frame counts")
    QTest.mouseClick(bars, Qt.LeftButton, pos=QPoint(bars.width() - 2, 9))
    user.wait()
    assert frame_on_canvas(user) == 24


def test_space_plays_to_the_end_with_the_sliders_live(launch, clip, qtbot):
    user = launch(clip, settings=SETTINGS)
    user.window.activateWindow()
    qtbot.waitUntil(user.window.isActiveWindow)
    QTest.keyClick(user.find("canvas"), Qt.Key_Space)
    user.slider("iou").setValue(900)
    qtbot.waitUntil(lambda: user.now.image == 23, timeout=60_000)
    user.wait()
    assert (frame_on_canvas(user), user.now.result.settings.iou) == (24, 0.9)


def test_while_comparing_the_timeline_and_the_dropouts_give_both_sides(launch, clip):
    user = launch(clip, settings=replace(SETTINGS, iou=0.9), baseline=SETTINGS)
    scrub(user, 11)
    assert user.read("frame place") == "Frame 11: from A to B, FP 0 → 0 (+0), FN 1 → 0 (-1)"
    assert user.count_pixels(MISSED, "frame counts of a") > user.count_pixels(
        MISSED, "frame counts"
    )
    user.tab("Dropouts")
    assert user.read("dropout summary").endswith("From A to B: 2 → 1 (-1).")


def test_a_dropout_leads_to_its_object_which_is_then_followed(launch, clip):
    user = launch(clip, settings=SETTINGS)
    user.tab("Dropouts")
    assert user.rows("dropouts") == [["lost to NMS", "7", "10", "3"], ["low score", "3", "20", "1"]]
    user.choose("dropout cause", "Its box was lost to NMS (1)")
    assert len(user.rows("dropouts")) == 1
    user.click_row("dropouts", 0)
    assert user.read("frame place") == "Frame 10: track 7 is missed"
    assert "uppressed" in user.read("explanation")
    assert "found in 21" in user.read("frame key")
    fitted = user.find("canvas").view.scale
    user.window.findChild(CanvasPair).viewport.zoom_by(4)
    scrub(user, 11)  # the objects are in the other order here
    assert user.now.current.truth.tracks[user.now.selected.row] == 7
    assert user.find("canvas").view.scale > 2 * fitted
    scrub(user, 13)
    assert user.read("frame place") == "Frame 13: track 7 is found"
    user.press("stop following")
    scrub(user, 14)
    assert (user.now.selected, user.read("frame place")) == (None, "Frame 14: 0 FP, 0 FN")


def test_a_setting_changed_between_two_frames_reaches_the_image(launch, clip):
    user = launch(clip, settings=SETTINGS)
    user.slider("timeline").setValue(10)
    user.slide("iou", 0.9)
    assert (frame_on_canvas(user), len(user.now.result.outcome.keep)) == (11, 2)


def test_a_frame_is_never_shown_without_its_boxes_and_its_followed_object(launch, clip):
    user, shown = follow_dropout(launch, clip), []
    user.window.state.watch(shown.append, "background", "result", "explanation")
    for frame in (11, 12, 13):
        scrub(user, frame)
    assert {now.background.info.frame for now in shown} >= {11, 12, 13}
    for now in shown:
        assert now.result.dataset.images[0] is now.background.info
        assert now.explanation.result is now.result


def test_going_back_before_a_frame_arrives_stays_on_the_first(launch, clip):
    user, shown = launch(clip), set()
    user.window.state.watch(lambda now: shown.add(now.background.info.frame), "background")
    user.slider("timeline").setValue(10)
    scrub(user, 1)
    assert shown == {1} and user.now.result.dataset is user.now.current


def test_the_image_keeps_its_size_when_a_followed_object_is_found_again(launch, clip):
    user = follow_dropout(launch, clip)
    size = user.find("canvas").size()
    for frame in (13, 11, 14):
        scrub(user, frame)
        assert user.find("canvas").size() == size
    user.press("stop following")
    assert user.find("canvas").height() > size.height()


def test_dragging_on_the_bars_looks_for_remedies_only_on_release(launch, clip):
    user = follow_dropout(launch, clip)
    bars = user.find("frame counts")
    frame_11 = QPoint(bars.width() * 10 // 23, 9)
    QTest.mousePress(bars, Qt.LeftButton, pos=frame_11)
    user.wait()
    assert user.read("frame place") == "Frame 11: track 7 is missed" and not user.sees("remedy")
    QTest.mouseRelease(bars, Qt.LeftButton, pos=frame_11)
    user.wait()
    assert user.sees("remedy")


def test_the_view_pans_to_a_followed_object(launch, clip):
    user = follow_dropout(launch, clip)
    viewport = user.window.findChild(CanvasPair).viewport
    viewport.zoom_by(8)
    user.drag((80, 63), (10, 63))
    assert not user.find("canvas").rect().contains(user.on_screen(80, 63))
    scrub(user, 11)
    assert user.find("canvas").rect().contains(user.on_screen(80, 63))


def test_a_video_opens_at_its_first_frame_with_boxes(user, clip, tmp_path):
    (late := tmp_path / "det.txt").write_text("9,-1,60,36,40,54,0.6,-1,-1,-1\n")
    user.drop(clip.images, late)
    assert user.read("frame place") == "Frame 9: 1 kept" and frame_on_canvas(user) == 9
    assert "clip.mp4" in user.window.windowTitle()


def test_space_ticks_a_focused_switch_and_does_not_play(launch, clip, qtbot):
    user = launch(clip)
    user.window.activateWindow()
    qtbot.waitUntil(user.window.isActiveWindow)
    user.find("show kept").setFocus()
    user.key(Qt.Key_Space)
    assert not user.now.layers.kept and not user.now.playing


def test_without_truth_it_points_to_the_suppressed_box(launch, clip):
    user = launch(Source(candidates=clip.candidates), settings=SETTINGS)
    user.tab("Dropouts")
    assert user.rows("dropouts") == [["object", "0.60", "10", "3"]]
    user.click_row("dropouts", 0)
    assert user.read("frame place") == "Frame 10: 1 kept"
    assert "uppressed" in user.read("explanation")


def test_a_model_and_a_video_dropped_together_are_run(user, tmp_path):
    tiny_model(tmp_path / "tiny.onnx", "yolov8", NAMES)
    user.drop(tmp_path / "tiny.onnx", write_video(tmp_path / "clip.mp4", 4))
    user.press("detect")
    user.press("open")
    [folder] = (tmp_path / "clip-candidates").glob("*tiny*")
    assert len(list(folder.iterdir())) == 4
    assert [info.frame for info in user.now.dataset.images] == [1, 2, 3, 4]
    assert user.sees("timeline")


def test_the_gallery_cuts_its_crops_from_the_right_frame(clip):
    info = load_source(clip).images[12]
    (crop,) = cut_crops(info, [CropRequest(info, (0, 0, WIDTH, HEIGHT), WIDTH // 4, HEIGHT // 4)])
    stripes = [crop.pixels.pixelColor(4 * bit + 2, 4).lightness() > 128 for bit in range(5)]
    assert stripes == [True, False, True, True, False]  # 13
