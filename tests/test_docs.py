"""The manual's examples run, in a copy of the sample.

A page's ```python fences run in order, as one program. In its ```console fences each `nmsviewer`
line runs; after one that starts with `$`, the lines shown must be among those that it prints.
"""

import doctest
import json
import re
import shlex
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

import nmsviewer as nv
from nmsviewer.cli import COMMANDS, main
from nmsviewer.io.common.files import resource
from nmsviewer.io.scenes import open_lesson

ROOT = Path(__file__).parents[1]
PATHS = {path.name: path for path in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"))}
PAGES = {name: path.read_text("utf-8") for name, path in PATHS.items()}


def fences(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def pages_with(language):
    return sorted(page for page in PAGES if fences(page, language))


def commands(page):
    """Each command's words, the file that it is redirected to, and the output that is shown."""
    for fence in fences(page, "console"):
        for entry in re.split(r"^(?=\$ |nmsviewer(?: |$))", fence.replace("\\\n", ""), flags=re.M):
            line, *shown = entry.splitlines() or [""]
            typed, _, redirected = line.removeprefix("$ ").partition(" > ")
            words = shlex.split(typed, comments=True)
            if words[:1] == ["nmsviewer"]:
                yield words[1:], redirected, shown if line.startswith("$") else []


def opens_the_window(words):
    is_view = not words or words[0] == "view" or words[0] not in COMMANDS
    return is_view and "--screenshot" not in words


@pytest.fixture(autouse=True)
def in_the_sample(tmp_path, monkeypatch, qapp):
    monkeypatch.chdir(shutil.copytree(resource("sample"), tmp_path / "sample"))


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples(page, monkeypatch):
    windows, show = [], nv.show

    def show_without_waiting(*arguments, **options):
        windows.append(show(*arguments, **options | {"block": False}))
        return windows[-1]

    monkeypatch.setattr(nv, "show", show_without_waiting)
    try:
        exec(compile("\n".join(fences(page, "python")), page, "exec"), {})
    finally:
        for window in windows:
            window.close()


@pytest.mark.parametrize("page", pages_with("console"))
def test_console_examples(page, capsys, tmp_path):
    for words, redirected, shown in commands(page):
        unattended = ["--screenshot", str(tmp_path / "window.png")] * opens_the_window(words)
        code = main(words + unattended)
        out, err = capsys.readouterr()
        assert code == 0, f"{words}: {err}"
        if redirected:
            Path(shlex.split(redirected, comments=True)[0]).write_text(out, "utf-8")
        printed = " ".join((out + err).split())
        for line in shown:
            assert line.strip() == "..." or " ".join(line.split()) in printed


@pytest.mark.parametrize("name", [name for name in nv.__all__ if name.islower()])
def test_the_example_in_each_public_functions_docstring(name):
    function, sample = getattr(nv, name), nv.load("candidates/", "truth.json", "images/")
    assert "Args:" in function.__doc__ or name == "sample"
    [example] = doctest.DocTestFinder().find(function, name, globs={"nv": nv, "dataset": sample})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_python_page_has_exactly_the_public_names():
    documented = re.findall(r"^## `(\w+)`", PAGES["python.md"], re.MULTILINE)
    assert sorted(documented) == sorted(nv.__all__)
    for name in (*(field.name for field in fields(nv.Settings)), *nv.Fate.__members__):
        assert f"`{name}`" in PAGES["suppression.md"]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_line_page_has_every_flag(command, capsys):
    main([command, "--help"])
    flags = set(re.findall(r"--(?!no-)[a-z-]+[a-z]", capsys.readouterr().out))
    assert flags <= set(re.findall(r"--[a-z-]+", PAGES["command-line.md"]))
    assert f"## `{command}`" in PAGES["command-line.md"]


def test_the_lesson_in_the_teaching_page_does_what_it_says():
    (text,) = fences("teaching.md", "json")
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


def test_the_modules_that_the_manual_names_exist():
    named = re.findall(r"`((?:[a-z_]+/)+\w+\.py)`", "".join(PAGES.values()))
    places = ROOT, ROOT / "nmsviewer"
    missing = [path for path in named if not any((place / path).exists() for place in places)]
    assert named and set(missing) <= {"tools/test.py"}  # MMDetection's
