"""Damaged and oversized input gives a dataset or an InputError, and nothing else."""

import io
import re
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib
from contextlib import suppress
from random import Random

import numpy as np
import pytest
from PIL import Image

import nmsviewer as nv
from nmsviewer.io import IMAGE_SUFFIXES, discover, read_image
from nmsviewer.io.common import limits
from nmsviewer.io.common.images import allow_large_images
from nmsviewer.model import ImageInfo
from nmsviewer.runtime import task
from tests.io.reading import samples
from tests.io.reading.samples import SIZE, WRITERS

ROUNDS = 60
ODDITIES = [
    *b'NaN -1 0 1e999 -1e38 99999999999999999999999 null true [] {} "" " , ; < & # 1,5 % _'.split(),
    *(b"", b" ", b"\n", b"\t", b"\0", b"\xff", b"\\ud800", "猫²".encode(), b"9" * 5000),
]


def damaged(data, random):
    for _ in range(random.randint(1, 3)):
        tokens = [match.span() for match in re.finditer(rb'"[^"]*"|[\w.-]+|\W', data)] or [(0, 0)]
        start, end = random.choice(tokens)
        other = data[slice(*random.choice(tokens))]
        data = random.choice(
            [
                data[:start],
                data[:start] + other + data[end:],
                data[:start] + random.randbytes(end - start) + data[end:],
                *[data[:start] + random.choice(ODDITIES) + data[end:]] * 4,
            ]
        )
    return data


def mistyped(data, random):
    """One digit changed, which a file often survives."""
    at = random.choice([match.start() for match in re.finditer(rb"\d", data)])
    return data[:at] + b"%d" % random.randrange(10) + data[at + 1 :]


def check(dataset):
    count = len(dataset.classes)
    assert len(dataset) and list(dataset.classes.ids) == sorted(set(dataset.classes.ids))
    for table in filter(None, (dataset.candidates, dataset.truth)):
        assert len(table.offsets) == len(dataset) + 1 and table.offsets[-1] == len(table)
        assert np.isfinite(table.boxes).all() and (table.boxes[:, 2:] >= table.boxes[:, :2]).all()
        assert table.labels.min() >= 0 and table.labels.max() < count
    assert np.isfinite(dataset.candidates.scores).all()


def as_mot(write, folder, scored):
    return write(f"{folder}/gt.txt", "1,1,10,10,5,9,1,1,1\n2,2,30,10,5,9,0,7,1\n")


def as_results(write, folder, scored):
    return write(f"{folder}/r.json", samples.results(*[("a", 3, [1, 2, 3, 4], 0.5)] * 2))


def as_head(write, folder, scored):
    return write(f"{folder}/a.npy", np.float32([[[20, 20, 30, 30, 0.5, 0.5, 0.1]] * 21]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("writer", [*WRITERS, as_mot, as_results, as_head])
def test_damaged_boxes(write, writer):
    path, other = writer(write, "damaged", True), samples.as_coco(write, "whole", True)
    if writer is as_mot:  # its images are frames
        other = as_mot(write, "whole", True)
    file = sorted(path.iterdir())[0] if path.is_dir() else path
    whole, random = file.read_bytes(), Random(writer.__name__)
    options = {"image_size": SIZE, "head": "yolox-decoded" if writer is as_head else None}
    check(nv.load(path, other, **options))
    loaded = discovered = 0
    for damage in [damaged] * ROUNDS + [mistyped] * 10:
        file.write_bytes(damage(whole, random))
        with suppress(nv.InputError):
            check(nv.load(*random.sample([path, other], 2), **options))
            loaded += 1
        with suppress(nv.InputError):
            discovered += bool(discover([path]).paths)
    assert loaded and discovered


@pytest.mark.parametrize("name", ["n.yaml", "n.json", "n.txt"])
def test_damaged_names(write, name):
    labels, random = samples.as_yolo(write, "t", False), Random(name)
    whole = b"0: cat\n1: dog\n" if name == "n.txt" else b'{"names": {"0": "cat", "1": "dog"}}'
    loaded = 0
    for _ in range(ROUNDS):
        with suppress(nv.InputError):
            check(nv.load(None, labels, names=write(name, damaged(whole, random)), image_size=9))
            loaded += 1
    assert loaded


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("suffix", IMAGE_SUFFIXES)
def test_damaged_images(write, suffix):
    path, random = write(f"a{suffix}", (8, 8)), Random(suffix)
    whole = path.read_bytes()
    assert read_image(ImageInfo("a", 0, path)).shape == (8, 8, 3)
    for _ in range(ROUNDS // 2):
        path.write_bytes(damaged(whole, random))
        with suppress(nv.InputError):
            assert read_image(ImageInfo("a", 0, path)).shape[2] == 3


def npy_header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


def bomb():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("boxes.npy", npy_header((5_000_000, 4)) + bytes(80_000_000))
    return file.getvalue()


def png_claiming(width, height):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    size = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", size) + chunk(b"IDAT", b"")


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.npz", bomb, "200 times its size"),
        ("a.npy", lambda: npy_header((10**9, 6)), "cut short"),
        ("a.json", lambda: '{"boxes": ' + "[" * 100_000, "nested"),
        ("a.json", lambda: '{"boxes": [], "x": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested"),
        ("a.xml", lambda: "<annotation>" + "<a>" * 100_000, "nested"),
        ("a.xml", lambda: '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', "entities"),
        ("a.txt", lambda: "7 " * 5000, "columns is over the limit"),
    ],
)
def test_refusal_costs_little_memory(write, name, make, cause):
    path = write(name, make())
    with suppress(nv.InputError):
        nv.load(path)  # so that imports are not counted
    tracemalloc.start()
    try:
        with pytest.raises(nv.InputError, match=f"{name}.*{cause}"):
            nv.load(path)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.fixture
def large_images(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)  # to be put back
    allow_large_images()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [14_200, 60_000])
def test_too_many_pixels(write, side, large_images):
    with pytest.raises(nv.InputError, match=r"a\.png.*limit of 200,000,000"):
        nv.load(None, images=write("a.png", png_claiming(side, side)))


@pytest.mark.filterwarnings("error")
def test_an_image_just_within_the_limit_opens(write, large_images):
    dataset = nv.load(None, images=write("a.png", png_claiming(14_100, 14_100)))
    assert dataset.images[0].size == (14_100, 14_100)


@pytest.mark.parametrize(
    "text",
    [
        '[\n{"image_id": 1, "bbox": [0, 0, 9, 9], "score": 1},\n{"image_id": 1, "bbox": [0,',
        '[\n{"image_id": 1, "bbox": [0, 0, 9, 9], "score": null},\n{"image_id": "a',
        '{"images": [],\n"categories": [],\n"annotations": [\n\n',
        '{"boxes":\r\n[[0, 0, 9, 9]],\r\n"scores": [1]\r\n',
    ],
)
def test_json_that_is_cut_short_says_where_it_ends(write, text):
    with pytest.raises(nv.InputError, match=r"a\.json: the file ends on line 3, before its JSON"):
        nv.load(write("a.json", text))


def test_too_large_a_file(write):
    path = write("a.json")
    with path.open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)  # a hole, which takes no room
    with pytest.raises(nv.InputError, match=r"a\.json.*bytes is over the limit"):
        nv.load(path)


@pytest.mark.parametrize("writer", WRITERS)
def test_too_many_boxes(write, monkeypatch, writer):
    monkeypatch.setattr(limits, "MAX_BOXES", 2)
    with pytest.raises(nv.InputError, match="3 boxes is over the limit of 2"):
        nv.load(writer(write, "c", True))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_running_out_of_memory_is_a_refusal(write):
    path = write("a.npy")
    with path.open("wb") as file:
        file.write(npy_header((2**24, 32)))
        file.truncate(3 << 30)
    program = """
import resource, sys, nmsviewer as nv
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
try:
    nv.load(sys.argv[1])
except nv.InputError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert "a.npy: too large for the memory" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"candidates": "absent.npz"}, "absent.npz: No such file"),
        ({"candidates": __file__}, "boxes are read from"),
        ({"candidates": [[1, 2, 3, 4]]}, "must be a mapping with 'boxes'"),
        ({"candidates": 7}, "candidates must be the path"),
        ({"candidates": None}, "nothing to open"),
        ({"image_size": (0, 5)}, "image_size"),
        ({"candidates_units": "inches"}, "candidates_units="),
        ({"head": "yolo"}, "head="),
    ],
)
def test_wrong_options_are_named(write, options, cause):
    with pytest.raises(nv.InputError, match=cause):
        nv.load(**{"candidates": samples.as_npz(write, "c", True)} | options)


def test_python_callers_are_told_of_arguments_and_not_flags(write):
    path = write("a.npy", np.float32([[[20, 20, 30, 30, 0.5, 0]] * 21]))
    with pytest.raises(nv.InputError, match=r"a\.npy: .* input_size=") as refusal:
        nv.load(path, head="end-to-end")
    assert "--" not in str(refusal.value) and "input_size" not in refusal.value.cause
    assert refusal.value.code == "unknown_input_size"
    assert [option.name for option in refusal.value.advice.options] == ["input_size"]


def test_a_load_reports_progress_and_can_be_cancelled(write):
    folder, seen = samples.as_npz(write, "c", True), []
    with task.Task(lambda *step: seen.append(step)):
        nv.load(folder)
    steps = ("Reading the candidates", "Measuring images")
    assert seen == [(step, done, 2) for step in steps for done in (0, 1)]
    with pytest.raises(task.Cancelled), task.Task(lambda *_: task.current().cancel()):
        nv.load(folder)


def test_an_array_of_damaged_text_is_refused(write):
    labels = np.frombuffer(b"\xff" * 4, "U1")
    with pytest.raises(nv.InputError, match=r"a\.npz: cut short, damaged"):
        nv.load(write("a.npz", {"boxes": [[1, 2, 3, 4]], "scores": [1], "labels": labels}))
