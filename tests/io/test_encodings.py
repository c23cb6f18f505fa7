"""Bytes become the text that was saved, however short or odd it is."""

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io.common.files import Decoder
from nmsviewer.model import InputError

SHAPES = (
    "{}",
    "person\r\n{}\r\n",
    "cat 0.9 10 20 100 120\n" * 300 + "{} 0.5 1 2 3 4\n",
    '<?xml version="1.0" encoding="windows-1252"?><name>{}</name>',
)


@pytest.fixture
def reread(tmp_path):
    def reread(text, encoding):
        (path := tmp_path / "a.txt").write_bytes(text.encode(encoding))
        return Decoder().read(path)

    return reread


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_always_read_as_it_was_written(reread, encoding):
    random = np.random.default_rng(0)
    for highest in (0x80, 0x100, 0x800, 0xD800) * 25:
        word = "".join(map(chr, random.integers(32, highest, random.integers(1, 9))))
        for shape in SHAPES:
            assert reread(shape.format(word), encoding) == shape.format(word)


def test_what_older_windows_programs_write(reread):
    for word in [
        "café",
        "Bär",
        "señal",
        "æble",
        "œuf",
        "20€",
        "µm",
        "Größe",
        "maçã",
        "créée",
        "pää",
    ]:
        for text in (shape.format(word) for shape in SHAPES[:2]):
            assert reread(text, "cp1252") == text


def test_the_whole_file_decides(reread):
    text = "cat 0.9 10 20 100 120\n" * 20_000 + "café 0.5 1 2 3 4\n"
    assert reread(text, "cp1252") == text


def table(path, names, encoding):
    rows = "".join(f"a.jpg,{name},0.9,{k}0,10,{k}9,50\n" for k, name in enumerate(names, 1))
    path.write_bytes(f"image,class,score,x1,y1,x2,y2\n{rows}".encode(encoding))
    return path


def test_a_guess_is_named_in_a_warning(tmp_path):
    names = ["maçã", "Größe"]
    files = table(tmp_path / "det.csv", names, "cp1252"), table(tmp_path / "gt.csv", names, "utf-8")
    dataset = nv.load(*files)
    assert nv.evaluate(dataset).metrics["tp"] == 2
    [warning] = [notice.text for notice in dataset.notices if notice.warning]
    assert "Windows-1252 (det.csv)" in warning and "encoding=" in warning


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("gbk", "狗"), ("cp1251", "кот"), ("shift_jis", "歩行者"), ("cp1250", "pěší")],
)
def test_the_option_serves_only_what_is_not_unicode(tmp_path, encoding, name):
    files = (
        table(tmp_path / "det.csv", [name], encoding),
        table(tmp_path / "gt.csv", [name], "utf-8"),
    )
    dataset = nv.load(*files, encoding=encoding)
    assert dataset.classes.names == (name,)
    assert not any(notice.warning for notice in dataset.notices)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_its_byte_order_mark(reread, encoding):
    assert reread("\ufeffcat\n", encoding) == "cat\n"
    with pytest.raises(InputError, match="save it as UTF-8"):
        reread("cat\n", encoding)
