"""Every message that offers an option: provoke it, follow it, and get the right boxes."""

import ast
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io import discover, load_source
from nmsviewer.model import Source
from nmsviewer.model.source import PATH_FIELDS
from tests.io.reading.samples import coco, results

BOX = [20, 30, 40, 70]
RIGHT = "image,class,score,x1,y1,x2,y2\n1.jpg,cat,0.9,20,30,40,70\n"
YOLO = "0 0.3 0.5 0.2 0.4"
CORNERS = "class score x1 y1 x2 y2"
PETS = {k: f"pet{k}" for k in range(1, 6)}
SPOTS = [(1, 1 + k % 5, [20 + 30 * k, 30, 20, 40]) for k in range(20)]
PLAIN = {"c.csv": RIGHT}


def head(rows=2100):
    """One box in a YOLOv8 head of three classes. At 320 it has 2,100 rows."""
    tensor = np.zeros((1, 7, rows), np.float32)
    tensor[0, :4] = 5
    tensor[0, :, 0] = [30, 50, 20, 40, 0.9, 0, 0]
    return tensor


def yolox():
    """The same box in the first cell of YOLOX's grid at 320."""
    tensor = np.zeros((1, 2100, 8), np.float32)
    tensor[0, 0] = [30 / 8, 50 / 8, np.log(20 / 8), np.log(40 / 8), 1, 0.9, 0, 0]
    return tensor


def renumbered(order):
    found = results(*((1, order[label - 1], box, 0.9) for _, label, box in SPOTS))
    names = "\n".join(f"{id}: {name}" for id, name in zip(order, PETS.values(), strict=True))
    return {"c.json": found, "t.json": coco(SPOTS, categories=PETS), "n.txt": names}


class Case(NamedTuple):
    """Files called c are the candidates, and t the truth."""

    code: str
    files: dict
    given: dict = {}  # noqa: RUF012
    supplied: dict = {}  # noqa: RUF012
    """For an option that is offered with no value. Any other such option is left out."""
    name: str | None = None
    """Of the first box's class."""


CASES = [
    Case("ambiguous_columns", {"c.txt": "cat 0.9 20 30 40 70"}),
    Case("ambiguous_columns", {"c.csv": "kind,x1,y1,x2,y2\ncat,20,30,40,70\ndog,1,1,9,9"}),
    Case("ambiguous_columns", {"c.csv": 'image,bbox\n1.jpg,"[20, 30, 40, 70]"'}),
    Case(
        "columns_inferred",
        {"c.csv": "id,PredictionString\na,0.9 20 30 40 70"},
        supplied={"candidates_columns": "image score x1 y1 x2 y2"},
    ),
    Case(
        "unlisted_categories",
        {"c.csv": RIGHT, "t.json": coco([(1, 0, BOX)], categories={1: "cat"}), "n.txt": "0: cat"},
        supplied={"truth_names": "n.txt"},
        name="cat",
    ),
    Case(
        "unknown_columns",
        {"c.csv": "a,b,c,cat,0.9,20,30,40,70"},
        supplied={"candidates_columns": f"... {CORNERS}"},
    ),
    *(
        Case(
            "invalid_columns",
            {"c.txt": "cat 0.9 20 30 40 70"},
            {"candidates_columns": wrong},
            {"candidates_columns": CORNERS},
        )
        for wrong in ("class x1 y1 x2 y2", "class score left", ["class"])
    ),
    Case(
        "ambiguous_columns",
        {"c.txt": f"{YOLO}{' 0.25 0.4 0.35 0.6' * 8} 0.9\n" * 2},
        {"image_size": (100, 100)},
    ),
    Case(
        "unusable_rows",
        {"c.csv": "x1,y1,x2,y2,score\n20,30,20,40,0.9\n90,90,5,5,0.5"},
        supplied={"candidates_columns": "x y w h score"},
    ),
    Case(
        "centres_as_corners",
        {"c.csv": "image,class,score,x,y,w,h\n1.jpg,cat,0.9,30,50,20,40", "t.csv": RIGHT},
        supplied={"candidates_columns": "image class score cx cy w h"},
    ),
    Case(
        "unknown_image_size",
        {"c.txt": YOLO, "i/c.png": (100, 100)},
        supplied={"images": "i", "image_size": (100, 100)},
    ),
    Case(
        "names_needed",
        {
            "c.txt": "1 0.3 0.5 0.2 0.4",
            "t.txt": "cat 20 30 20 40\ndog 80 80 9 9",
            "n.txt": "dog\ncat",
        },
        {"image_size": (100, 100), "truth_columns": "class x y w h"},
        {"names": "n.txt"},
        "cat",
    ),
    Case(
        "no_class_pairs",
        {"c.csv": RIGHT, "t.csv": "image,class,x1,y1,x2,y2\n1.jpg,kitten,70,70,90,90"},
        supplied={"class_map": (("cat", "kitten"),)},
        name="kitten",
    ),
    Case(
        "classes_disagree", renumbered([3, 5, 1, 2, 4]), {}, {"candidates_names": "n.txt"}, "pet1"
    ),
    *(
        Case(
            code,
            {"c.csv": RIGHT.replace("cat", "кот").encode("cp1251")},
            given,
            {"encoding": "cp1251"},
            "кот",
        )
        for code, given in (("encoding_guessed", {}), ("unknown_encoding", {"encoding": "russian"}))
    ),
    Case("invalid_option", PLAIN, {"candidates_units": "inches"}, {"image_size": (1, 1)}),
    Case("invalid_option", PLAIN, {"image_size": "big"}, {"image_size": (100, 100)}),
    *(
        Case(code, {"c.npy": head()}, {"head": wrong}, {"head": "yolov8"})
        for code, wrong in (("invalid_option", "yolo"), ("wrong_head", "yolov5"))
    ),
    Case("unknown_input_size", {"c.npy": head(2101)}, {"head": "yolov8"}, {"input_size": 320}),
    Case(
        "wrong_input_size",
        {"c.npy": yolox()},
        {"head": "yolox", "input_size": 640},
        {"input_size": 320},
    ),
    Case(
        "ambiguous_head",
        {"c.npy": np.float32([[[30, 50, 20, 40, 1, 0.9]] + [[9, 9, 5, 5, 0, 0]] * 2099])},
        {"input_size": 320, "image_size": 320},
    ),
    *(
        Case("no_effect", PLAIN | {"n.txt": "fox"}, {option: value})
        for option, value in {
            "head": "yolox",
            "input_size": 640,
            "encoding": "cp1251",
            "truth_units": "pixels",
            "truth_columns": "x y w h",
            "truth_names": "n.txt",
            "candidates_names": "n.txt",
        }.items()
    ),
    Case("no_effect", {"c.csv": RIGHT, "t.json": coco([])}, {"image_size": 100}),
    Case(
        "no_effect",
        {"c.csv": RIGHT, "t.json": {"shapes": [], "imagePath": "1.jpg"}},
        {"truth_columns": "x y w h"},
    ),
]


def messages(source):
    """Return the dataset, if it loads, and all that is said."""
    try:
        dataset = load_source(source)
    except nv.InputError as error:
        return None, [error]
    return dataset, dataset.notices


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_advice_works_when_followed(write, tmp_path, case):
    def with_options(source, options):
        paths = {k: tmp_path / v for k, v in options.items() if k in PATH_FIELDS and v}
        return replace(source, **options | paths)

    paths = {name.partition(".")[0]: write(name, content) for name, content in case.files.items()}
    source = with_options(Source(candidates=paths["c"], truth=paths.get("t")), case.given)
    _, before = messages(source)
    assert case.code in [message.code for message in before], before
    message = next(message for message in before if message.code == case.code)

    right = []
    for name, value in message.advice.options:
        # An example is to be adapted, where a case supplies its own value.
        others = {k: v for k, v in case.supplied.items() if value is not None}
        options = {name: case.supplied.get(name) if value is None else value} | others
        dataset, after = messages(with_options(source, options))
        assert dataset, (options, after)
        assert message.cause not in [notice.cause for notice in after], options
        first = dataset.classes.names[dataset.candidates.labels[0]]
        right.append(np.allclose(dataset.candidates.boxes[0], BOX) and case.name in (None, first))
    # Of a question's answers, each loads and one is right.
    assert any(right) if case.code.startswith("ambiguous") else all(right)


def test_ambiguous_files(write, tmp_path):
    files = [write(f"{name}.csv", RIGHT) for name in ("large", "small")]
    with pytest.raises(nv.InputError) as raised:
        discover([tmp_path])
    assert raised.value.code == "ambiguous_files"
    given = [Source(**{name: value}) for name, value in raised.value.advice.options]
    assert [discover([tmp_path], given=one).candidates for one in given] == files


def test_already_suppressed(write):
    touching = [(1, 1, [6 * k, 0, 20, 20]) for k in range(12)]
    found = write("c.json", results(*((*row, 0.9) for row in touching)))
    dataset = nv.load(found, write("t.json", coco(touching)))
    [notice] = [notice for notice in dataset.notices if notice.code == "already_suppressed"]
    assert nv.evaluate(dataset).metrics["fn"] > 0
    assert nv.evaluate(dataset, nv.Settings(**dict(notice.advice.options))).metrics["fn"] == 0


def test_made_upright_names_its_option(write):
    upright = nv.load(write("c.txt", "20 50 30 30 40 50 30 70 cat 0.9"), upright=True)
    assert (upright.candidates.boxes.tolist(), upright.candidates.corners) == ([BOX], None)
    [back] = [notice for notice in upright.notices if notice.code == "made_upright"]
    assert [name for name, _ in back.advice.options] == ["upright"]


def codes_with_advice():
    """Yield the code of each message in the source of loading that is given advice."""
    root = Path(nv.__file__).parent / "io"
    for path in (
        p for part in ("loading", "common", "readers") for p in (root / part).rglob("*.py")
    ):
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            keywords = {word.arg: word.value for word in getattr(call, "keywords", ())}
            if "advice" in keywords and isinstance(keywords.get("code"), ast.Constant):
                yield keywords["code"].value


def test_every_code_with_advice_is_followed_here():
    codes = set(codes_with_advice())
    assert len(codes) > 15
    apart = {
        "ambiguous_files",
        "already_suppressed",
        "made_upright",
        "unlabelled_images",  # in test_counted_images
        "no_overlap",  # in test_corrections
        "image_resized",
        "output_exists",  # about writing
    }
    assert codes <= {case.code for case in CASES} | apart
