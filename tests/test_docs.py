"""The manual's examples run, page by page and in order.

A ```python fence is executed. In a ```console fence each `nmsviewer` line runs, and must end with
0 or as its comment "# exits with N" says. After a line that starts with `$`, the lines shown must
be among those that it prints. A fence after "Save this as `NAME`:" is written to that file.
The README and the tutorials start in an empty folder, and other pages beside the sample as `demo`.
"""

import doctest
import json
import re
import shlex
import shutil
from dataclasses import fields
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, QUrl
from PySide6.QtWidgets import QComboBox, QTextBrowser, QWidget

import nmsviewer as nv
from nmsviewer.cli import COMMANDS, main
from nmsviewer.deploy import TARGETS
from nmsviewer.gui.app.manual import Manual
from nmsviewer.heads.known_heads import HEADS
from nmsviewer.io.common.files import resource
from nmsviewer.io.scenes import open_lesson
from nmsviewer.model.methods import METHODS

ROOT = Path(__file__).parents[1]
PATHS = {path.name: path for path in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"))}
PAGES = {name: path.read_text("utf-8") for name, path in PATHS.items()}


FENCE = re.compile(r"(?:Save this as `(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
USERS_PAGES = [name for name, path in PATHS.items() if path.parent.name != "development"]
FROM_NOTHING = {"README.md", *(path.name for path in ROOT.glob("docs/tutorials/*.md"))}


def fences(page, *languages):
    return [text for _, language, text in FENCE.findall(PAGES[page]) if language in languages]


def commands(fence):
    """Each command's words, the file it is redirected to, its exit code, and the output shown."""
    for entry in filter(None, re.split(r"^(?=\$ |nmsviewer(?: |$))", fence, flags=re.MULTILINE)):
        line, *shown = entry.splitlines()
        typed, _, redirected = line.removeprefix("$ ").partition(" > ")
        program, *words = shlex.split(typed, comments=True)
        assert program == "nmsviewer" and (line.startswith("$") or not shown), entry
        yield words, redirected, int(line.partition("# exits with ")[2] or 0), shown


def opens_the_window(words):
    is_view = not words or words[0] == "view" or words[0] not in COMMANDS
    return is_view and "--screenshot" not in words


def run_commands(fence, capsys):
    for words, redirected, expected_code, shown in commands(fence):
        capsys.readouterr()
        code = main(words + ["--screenshot", "window.png"] * opens_the_window(words))
        out, err = capsys.readouterr()
        assert code == expected_code, f"{words}: {err}"
        if redirected:
            Path(redirected).write_text(out, "utf-8")
        printed = " ".join((out + err).split())
        for line in shown:
            assert line == "..." or " ".join(line.split()) in printed


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch, qapp):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def show_without_waiting(monkeypatch):
    windows, show = [], nv.show

    def record(*arguments, **options):
        windows.append(show(*arguments, **options | {"block": False}))
        return windows[-1]

    monkeypatch.setattr(nv, "show", record)
    yield
    for window in windows:
        window.close()


@pytest.mark.parametrize("page", [page for page in PAGES if fences(page, "python", "console")])
def test_the_examples_run_in_order(page, capsys, show_without_waiting):
    if page not in FROM_NOTHING:
        shutil.copytree(resource("sample"), "demo")
    names = {}
    for file, language, text in FENCE.findall(PAGES[page]):
        if file:
            Path(file).write_text(text, "utf-8")
        elif language == "python":
            exec(compile(text, page, "exec"), names)
        elif language == "console":
            run_commands(text, capsys)


def test_commands_on_the_readers_own_files_are_well_formed(capsys):
    """A ```sh fence cannot run here, but a wrong flag or command fails before any file is read."""
    lines = "".join(text for page in USERS_PAGES for text in fences(page, "sh")).splitlines()
    typed = [shlex.split(line, comments=True) for line in lines]
    ours = [words[1:] for words in typed if words[0] == "nmsviewer" and words[1:]]
    assert len(ours) > 10
    for words in ours:
        assert main(words + ["--screenshot", "window.png"] * opens_the_window(words)) == 2
        assert re.search("does not exist|No such file", capsys.readouterr().err), words
    scripts = [ROOT / words[0] for words in typed if words[0].startswith("scripts/")]
    assert scripts and all(script.is_file() for script in scripts)


@pytest.mark.parametrize("name", [name for name in nv.__all__ if name.islower()])
def test_the_example_in_each_public_functions_docstring(name, monkeypatch):
    monkeypatch.chdir(shutil.copytree(resource("sample"), "demo"))
    function, sample = getattr(nv, name), nv.load("candidates/", "truth.json", "images/")
    assert "Args:" in function.__doc__ or name == "sample"
    [example] = doctest.DocTestFinder().find(function, name, globs={"nv": nv, "dataset": sample})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_python_page_has_exactly_the_public_names():
    documented = re.findall(r"^## `(\w+)`", PAGES["python.md"], re.MULTILINE)
    assert sorted(documented) == sorted(nv.__all__)
    assert all(f"`{name}`" in PAGES["python.md"] for name in nv.Fate.__members__)
    assert all(f"`{field.name}`" in PAGES["suppression.md"] for field in fields(nv.Settings))


def test_the_manual_names_every_variant_head_and_target():
    for page, names in (("suppression.md", METHODS), ("formats.md", HEADS), ("export.md", TARGETS)):
        assert [name for name in names if f"`{name}`" not in PAGES[page]] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_line_page_has_every_flag(command, capsys):
    main([command, "--help"])
    flags = set(re.findall(r"--(?!no-)[a-z-]+[a-z]", capsys.readouterr().out))
    assert flags <= set(re.findall(r"--[a-z-]+", PAGES["command-line.md"]))
    assert f"| `{command}` |" in PAGES["command-line.md"]


def test_the_lesson_in_the_manual_does_what_it_says():
    (text,) = fences("course.md", "json")
    Path("lesson.json").write_text(text, "utf-8")
    lesson = open_lesson(Path("lesson.json"))
    assert lesson.title == json.loads(text)["title"] and "0.60" in lesson.try_this
    assert nv.evaluate(lesson.scene.dataset(), lesson.settings).metrics["fn"] == 1
    assert nv.evaluate(lesson.scene.dataset(), nv.Settings(iou=0.6)).metrics["fn"] == 0


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = PATHS[page].parent
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", PAGES[page]):
        assert (folder / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[Path(target).name or page], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_index_lists_every_page_and_each_screenshot_is_used():
    listed = re.findall(r"^- \[.+\]\((?:.+/)?(.+)\)$", PAGES["index.md"], re.MULTILINE)
    assert sorted([*listed, "README.md", "index.md"]) == sorted(USERS_PAGES)
    shown = set(re.findall(r"screenshots/([\w.]+)\)", "".join(PAGES.values())))
    assert shown == {path.name for path in (ROOT / "screenshots").iterdir()}


def test_a_link_in_the_windows_manual_leads_to_its_heading(qtbot):
    qtbot.addWidget(parent := QWidget())
    manual = Manual(parent)
    pages, menu = manual.findChild(QTextBrowser), manual.findChild(QComboBox)
    menu.setCurrentText("Tune a detector for deployment")
    pages.anchorClicked.emit(QUrl("../suppression.md#presets"))
    assert menu.currentText() == "NMS variants and settings"
    assert pages.cursorForPosition(QPoint(40, 10)).block().text() == "Presets"


def test_the_modules_that_the_manual_names_exist():
    named = re.findall(r"`((?:[a-z_]+/)+\w+\.py)`", "".join(PAGES.values()))
    places = ROOT, ROOT / "nmsviewer"
    missing = [path for path in named if not any((place / path).exists() for place in places)]
    assert named and set(missing) <= {"tools/test.py"}  # MMDetection's
