"""A lesson as HTML, worked in a real browser and judged by `suppress`."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io.common.files import resource
from nmsviewer.io.scenes import lessons, open_lesson, photo_of, save_lesson
from nmsviewer.lessons import draw_svg
from nmsviewer.lessons.drawing import SceneRun
from nmsviewer.model.scene import Scene, SceneBox
from nmsviewer.report.lesson import write_lesson
from tests.pages import Page, in_browser, words

CROWD = resource("lessons") / "4-crowd.json"
CONTROLS = ("method", "score", "iou", "sigma")
MARKUP = "</script><script>document.title = 'run'</script>{{7*7}} 猫"
STUDENT = """
const seen = [], all = (selector) => [...document.querySelectorAll(selector)];
const look = () => seen.push({
  kept: all("#boxes polygon:is(.tp, .fp, .kept, .pick)").map((one) => one.getAttribute("points")),
  text: document.body.innerText,
  slider: all("output").find((one) => one.offsetParent).textContent,
  drawing: all("#drawing:not([hidden])")[0]?.src ?? null,
  wide: document.documentElement.scrollWidth > innerWidth,
});
const set = (one, value) => {
  one.value = value;
  one.dispatchEvent(new Event("input", {bubbles: true}));
};
%s
const record = document.body.appendChild(document.createElement("pre"));
record.id = "seen";
record.textContent = JSON.stringify(seen);
"""


def as_a_student(script, here):
    """Run `script` at the end of out.html, and return what it saw at each `look()`."""
    page = Path("out.html").read_text("utf-8")
    used = page.replace("</body>", f"<script>{{{STUDENT % script}}}</script></body>")
    (here / "used.html").write_text(used, "utf-8")
    return json.loads(in_browser(here / "used.html", here)["seen"].text)


def words_of_svg(svg):
    return words(ElementTree.fromstring(svg))


def test_every_position_of_the_controls_shows_what_suppress_keeps(cli, here):
    save_lesson(here / "all.json", replace(open_lesson(CROWD), controls=CONTROLS))
    assert "The page lacks Score" in cli("report all.json -o out.html").err
    seen = as_a_student(
        """for (const option of all("option")) {
          set(option.parentNode, option.value);
          const slider = all("input").find((one) => one.offsetParent);
          for (let k = 0; k <= slider.max; k++) {
            set(slider, k); look();
            Object.assign(seen.at(-1), {method: option.textContent, name: slider.name});
          }
        }""",
        here,
    )
    lesson, names = open_lesson(CROWD), {m.title: m.name for m in nv.model.METHODS.values()}
    boxes, scores = zip(*((one.box, one.score) for one in lesson.scene.boxes), strict=True)
    for one in seen:
        changes = {"method": names[one["method"]], one["name"]: float(one["slider"])}
        kept = nv.suppress(boxes, scores, settings=replace(lesson.settings, **changes)).boxes
        shown = [points.replace(",", " ").split() for points in one["kept"][::-1]]
        corners = np.array(shown, float).reshape(-1, 8)[:, [0, 1, 4, 5]]
        assert corners == pytest.approx(kept, abs=0.06), changes
    assert len(seen) > 200 and {len(one["kept"]) for one in seen} == {0, 1, 2}


def test_the_steps_the_hidden_answer_and_the_teachers_words(cli, here):
    boxes = [((0, 0, 100, 100), 0.9), ((10, 0, 110, 100), 0.8), ((200, 0, 300, 100), 0.7)]
    photo = photo_of(np.zeros((120, 320, 3), np.uint8))
    scene = Scene((320, 120), ("<i>",), tuple(SceneBox(*box) for box in boxes), photo=photo)
    said = {"title": MARKUP, "question": "Why two?", "answer": "Because of <b>NMS"}
    save_lesson(here / "mine.json", replace(open_lesson(CROWD), scene=scene, **said))
    cli("report mine.json -o out.html")
    page = Page(Path("out.html"))
    assert len(page.all("script")) == 2 and words(page.all("h1")[0]) == MARKUP
    assert page.all("image")[0].get("href").startswith("data:image/jpeg")
    start, first, second, result, back, answered = as_a_student(
        """look(); set(all("input")[0], 20);
        for (const id of ["#next", "#next", "#next", "#back", "summary"]) {
          all(id)[0].click(); look();
        }""",
        here,
    )
    assert "Why two?" in start["text"] and said["answer"] not in start["text"]
    assert "IoU 0.82 with the pick: it is removed." in first["text"] and first["slider"] == "0.50"
    assert [len(one["kept"]) for one in (start, first, second, result)] == [2, 1, 2, 2]
    assert "Result" in result["text"] and back == second
    assert said["answer"] in answered["text"] and not start["wide"]


def test_the_drawing_follows_the_slider_and_gives_way_to_the_steps(cli, here):
    cli("report", resource("lessons") / "2-greedy.json", "-o out.html")
    start, raised, stepping = as_a_student(
        'look(); set(all("input")[0], 14); look(); all("#next")[0].click(); look();', here
    )
    without_script = Page(Path("out.html"))["drawing"].get("src")
    plain, start, raised = (
        words_of_svg(unquote(uri.removeprefix("data:image/svg+xml,")))
        for uri in (without_script, start["drawing"], raised["drawing"])
    )
    assert plain == start and "dog 0.92 removes dog 0.78" in start and "0.65 > 0.50" in start
    assert "dog 0.92 spares dog 0.78" in raised and "0.65 ≤ 0.70" in raised
    assert stepping["drawing"] is None


def test_the_trap_of_the_numpy_lesson_is_drawn_with_its_answer(cli):
    cli("report", resource("lessons") / "3-numpy.json", "-o out.html")
    page = Page(Path("out.html"))
    (answered,) = page.all("details/img")
    before, after = (
        words_of_svg(unquote(image.get("src").removeprefix("data:image/svg+xml,")))
        for image in (page["drawing"], answered)
    )
    assert "37,400" not in before and "37,400, for an IoU of 0.55" in after


@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.show)
def test_each_drawing_of_the_course_is_an_svg_with_its_numbers(lesson):
    names = tuple(f"<\0&{name}" for name in lesson.scene.classes)  # no XML as they stand
    lesson = replace(lesson, scene=replace(lesson.scene, classes=names))
    picture = draw_svg(SceneRun.of(lesson, lesson.scene.dataset()), lesson)
    assert (picture is None) == (lesson.show == "boxes")
    if picture:
        assert picture.description.rpartition(" = ")[2] in words_of_svg(picture.svg)
        assert re.findall('font-family="(.*?)"', picture.svg) == ["sans-serif"]


def test_the_course_is_a_linked_site_on_which_each_move_can_be_made(cli, here):
    assert "warning" not in cli("report --course -o course.html").err
    name = Page(here / "course.html").all("a")[0].get("href")
    for lesson in lessons():
        page = Page(here / name)
        assert words(page.all("h1")[0]).endswith(lesson.title)
        for control, value in lesson.move.items():
            (field,) = page.all(f"*[@name='{control}']")
            if isinstance(value, str):
                assert nv.model.OPTIONS[control].choices[value] in map(words, field)
            else:
                assert value in map(float, field.get("data-texts").split())
        assert not re.search("click|drag", lesson.try_this + lesson.question, re.IGNORECASE)
        links = {words(link): link.get("href") for link in page.all("nav/a")}
        assert links["All lessons"] == "course.html"
        name = links.get("Next")
    assert name is None
    assert "--course takes only" in cli.refusal("report --course sample -o course.html")


def test_saving_a_page_says_what_it_cannot_do(here):
    parts = {"controls": ("method", "iou", "score", "max_det"), "try_this": "Drag a box."}
    lesson = replace(open_lesson(CROWD), show="boxes", **parts)
    score, cap, drag = (notice.text for notice in write_lesson(here / "out.html", lesson))
    assert "lacks Score" in score and "fewer" in score and "No page" in cap and "drag" in drag


def test_a_page_with_a_drawing_needs_no_qt(here):
    program = (
        "import sys, pathlib; from nmsviewer.io.scenes import lessons;"
        "from nmsviewer.report.lesson import write_lesson;"
        "write_lesson(pathlib.Path('out.html'), lessons()[1]); sys.exit('PySide6' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert "0.65 > 0.50" in Page(Path("out.html"))["drawing"].get("alt")


@pytest.mark.parametrize("count", [0, 3000])
def test_a_plain_scene_of_any_size_is_a_small_page(cli, count):
    corners = np.random.default_rng(0).integers(0, 700, (count, 2)).tolist()
    boxes = [{"box": [x, y, x + 60, y + 60], "score": (x * y % 97) / 97} for x, y in corners]
    scene = {"format": "nmsviewer-scene", "version": 1, "boxes": boxes}
    Path("scene.json").write_text(json.dumps(scene))
    cli("report scene.json -o out.html")
    assert f"of {count:,}" in Page(Path("out.html")).text("figures")
    assert Path("out.html").stat().st_size < 3e6


def test_flags_change_a_lessons_settings_or_are_refused(cli):
    cli("report", CROWD, "--iou 0.7 -o out.html")
    assert "2 of 2" in Page(Path("out.html")).text("figures")
    assert "--against" in cli.refusal("report", CROWD, "--against sample -o out.html")


def test_a_rotated_lesson_is_drawn_rotated(cli):
    (path,) = resource("lessons").glob("*rotated*")
    cli("report", path, "-o out.html")
    boxes = Page(Path("out.html")).all("svg[@id='scene']//polygon[@class]")
    assert boxes
    for box in boxes:
        assert len({point.split(",")[0] for point in box.get("points").split()}) > 2
