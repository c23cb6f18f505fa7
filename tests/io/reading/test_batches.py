"""Small files that are read in batches give what they give when read one by one."""

from pathlib import Path

import pytest

from nmsviewer import InputError, load
from nmsviewer.io.readers import base
from nmsviewer.io.readers.text import yolo_csv

ODD = 300
FILES = ODD + 10
ROW = b"1 0.5 0.5 0.25 0.25 0.5"


def write_folder(folder, odd):
    """Write YOLO results of one to three rows a file, with `odd` as the 300th file."""
    for k in range(1, FILES + 1):
        rows = (f"{n} 0.5 0.{k + 200} 0.2 0.1 0.{9 - n}\n" for n in range(k % 3 + 1))
        (folder / f"{k:04}.txt").write_bytes(odd if k == ODD else "".join(rows).encode())


def result_of(folder):
    """Return all that is loaded and said, or the error's message."""
    try:
        dataset = load(folder, image_size=100)
    except InputError as error:
        return [str(error)], None
    boxes = dataset.candidates
    columns = boxes.boxes, boxes.scores, boxes.labels, boxes.rows, boxes.offsets
    names = [image.name for image in dataset.images]
    messages = [notice.text for notice in dataset.notices]
    return messages, (names, dataset.classes, [column.tolist() for column in columns])


@pytest.mark.parametrize(
    ("odd", "place"),
    [
        pytest.param(ROW, None, id="no final line end"),
        pytest.param(b"", None, id="empty"),
        pytest.param(b"\n \n", None, id="only blank lines"),
        pytest.param(ROW + b"\r\n" + ROW + b"\r\n", None, id="CRLF"),
        pytest.param(b"\xef\xbb\xbf" + ROW, None, id="byte order mark"),
        pytest.param(ROW.decode().encode("utf-16"), None, id="UTF-16"),
        pytest.param(ROW.replace(b" ", b"\t"), None, id="tabs"),
        pytest.param((ROW + b"\n") * 3000, None, id="not small"),
        pytest.param(ROW + b"\n1 0.5 0.5 0.2\n", ", line 2", id="short row"),
        pytest.param(ROW + b"\n1 0.5 0.5 -0.2 0.2 0.5\n\n", ", line 2", id="negative size"),
        pytest.param(ROW + b"\r\n1 0.5 0.5 0.2 0.2 nan\r\n", ", line 2", id="CRLF and NaN"),
        pytest.param(b"\n" + ROW + b"\n\n1 0.5 x 0.2 0.2 0.5", ", line 4", id="blank lines"),
        pytest.param(ROW + "\n# café crème\n".encode(), None, id="UTF-8"),
        pytest.param(ROW + "\ncafé crème\n".encode("cp1252"), ", line 2", id="cp1252"),
        pytest.param(ROW + b"\0\0\0", ": not text", id="zero bytes"),
    ],
)
def test_a_batch_reads_as_its_files_do_alone(tmp_path, monkeypatch, odd, place):
    write_folder(tmp_path, odd)
    messages, boxes = batched = result_of(tmp_path)
    monkeypatch.setattr(base, "read_small_texts", lambda paths: [None] * len(paths))
    assert batched == result_of(tmp_path)
    if place:
        assert any(f"{ODD:04}.txt{place}" in message for message in messages)
    else:
        assert boxes and not any(".txt" in message for message in messages)


def test_regular_files_after_the_first_batch_are_not_read_one_by_one(tmp_path, monkeypatch):
    write_folder(tmp_path, b"")
    alone: list[Path] = []
    add = yolo_csv._Reader.add

    def noting(reader, document):
        alone.append(document.path)
        add(reader, document)

    monkeypatch.setattr(yolo_csv._Reader, "add", noting)
    assert len(load(tmp_path, image_size=100)) == FILES
    assert len(alone) <= base.FILES_AT_ONCE
