"""Pictures and results that show themselves, and the tutorial that uses them."""

import io
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import nmsviewer as nv
from nmsviewer.cli import main
from tests.pages import Page, words

BOXES, SCORES = [[20, 30, 120, 130], [30, 40, 130, 140], [200, 30, 300, 130]], [0.9, 0.8, 0.1]
RUN_CELLS = """
import ast, json, sys
names, shown = {}, []
for cell in json.load(open(sys.argv[1], encoding="utf-8"))["cells"]:
    if cell["cell_type"] == "code":
        *statements, last = ast.parse("".join(cell["source"])).body
        exec(compile(ast.Module(statements, []), "cell", "exec"), names)
        value = eval(ast.unparse(last), names)
        shown.append((getattr(value, "_repr_svg_", None) or value._repr_html_)())
assert "PySide6" not in sys.modules
print(json.dumps(shown))
"""


@pytest.fixture(scope="module")
def sample():
    return nv.sample()


def test_the_tutorial_runs_without_qt_and_each_cell_shows_something():
    tutorial = Path(__file__).parents[1] / "docs" / "tutorial.ipynb"
    done = subprocess.run([sys.executable, "-c", RUN_CELLS, tutorial], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    shown = json.loads(done.stdout)
    assert sum("<svg" in html for html in shown) == len(shown) - 1 == 7
    assert "max(0, …)" in shown[3] and "mAP@0.5:0.95" in shown[5]


def test_both_kinds_of_file_have_each_box_where_it_is(tmp_path):
    picture = nv.draw(np.zeros((300, 400, 3), np.uint8), BOXES, SCORES, [1] * 3, names=["a", "<b>"])
    for _ in range(2):
        for name in ("a.svg", "a.png"):
            picture.save(tmp_path / name)
    svg = ElementTree.parse(tmp_path / "a.svg").getroot()
    shapes = {one.get("class"): one.get("points") for one in svg.iter() if one.get("class")}
    assert shapes.keys() == {"kept", "suppressed", "low"} and "<b> 0.90 +1" in words(svg)
    assert shapes["kept"] == "40,60 240,60 240,260 40,260"  # at twice the size
    pixels = np.asarray(Image.open(tmp_path / "a.png")).max(axis=2)
    assert pixels[200, 40] > 200 and pixels[200, 259:261].max() > 100 and pixels[200, 150] == 0


def test_a_picture_replaces_no_photo(tmp_path):
    Image.new("RGB", (400, 300)).save(photo := tmp_path / "photo.png")
    for image in (photo, None):
        with pytest.raises(nv.InputError):
            nv.draw(image, BOXES, SCORES).save(photo)
    with pytest.raises(nv.InputError, match=r"\.svg or \.png"):
        nv.draw(None, BOXES, SCORES).save(tmp_path / "a.jpg")


@pytest.mark.parametrize("boxes", [[], [[5, 5, 5, 5]], [[50, 50, 80, 20, 0.5]]])
def test_no_box_a_point_and_a_rotated_box_are_drawn(boxes):
    picture = nv.draw(None, boxes, [0.9] * len(boxes))
    assert picture.svg().count('class="kept"') == len(boxes)
    assert Image.open(io.BytesIO(picture.encode(".png"))).width > 400


def test_an_image_of_a_dataset_is_drawn_with_its_errors(sample):
    svg, metrics = nv.draw(sample.image(1)).svg(), nv.evaluate(sample.image(1)).metrics
    counts = [svg.count(f'class="{kind}"') for kind in ("kept", "fp", "fn")]
    assert counts == [metrics[name] for name in ("tp", "fp", "fn")] and metrics["fn"]
    with pytest.raises(nv.InputError, match="one image"):
        nv.draw(sample)


def test_an_outcome_prints_each_fate():
    lines = [line.split() for line in str(nv.suppress(BOXES, SCORES)).splitlines()]
    assert " ".join(lines[0]) == "3 boxes: 1 kept, 1 low score, 1 suppressed"
    assert ["1", "suppressed", "–", "0", f"{8100 / 11900:.3f}"] in lines
    assert str(nv.suppress([], [])).startswith("0 boxes")


def test_results_show_their_own_figures_as_text_and_as_html(sample):
    results = nv.evaluate(sample), nv.sweep(sample, ious=[0.5]), nv.tune(sample), nv.explain(sample)
    evaluation, sweep, tuning, explanation = results
    expected = (
        f"{evaluation.per_class['F1'][1]:.3f}",
        f"{np.nanmax(sweep.metrics['F1']):.3f}",
        f"{tuning.metrics['AP']:.3f}",
        f"suppressed {explanation.misses['suppressed']}",
    )
    for result, text in zip(results, expected, strict=True):
        html = result._repr_html_()
        assert text in " ".join(str(result).split()) and "array(" not in repr(result)
        assert text in words(Page(f"<div>{html}</div>").root) and "<svg" in html


def test_a_class_name_stays_text():
    one = [{"boxes": BOXES, "scores": SCORES, "labels": [0, 0, 1]}]
    assert "&lt;b&gt;" in nv.evaluate(nv.load(one, one, names=["<b>", "c"]))._repr_html_()


def test_the_copy_of_the_sample_is_the_sample(sample, tmp_path, capsys):
    assert main(["sample", str(tmp_path / "copy")]) == 0
    copy = nv.load(tmp_path / "copy/candidates", tmp_path / "copy/truth.json")
    assert nv.evaluate(copy).metrics["F1"] == nv.evaluate(sample).metrics["F1"]
    assert main(["sample", str(tmp_path)]) == 2 and "not an empty" in capsys.readouterr().err
