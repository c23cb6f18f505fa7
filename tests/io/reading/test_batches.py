"""One odd file among hundreds of small ones."""

import numpy as np
import pytest

from nmsviewer import InputError, load

ODD = 300
FILES = ODD + 10
ROW = b"1 0.5 0.5 0.25 0.25 0.5"


def write_folder(folder, odd):
    """Write YOLO results of one to three rows a file, with `odd` as the 300th file."""
    for k in range(1, FILES + 1):
        rows = (f"{n} 0.5 0.{k + 200} 0.2 0.1 0.{9 - n}\n" for n in range(k % 3 + 1))
        (folder / f"{k:04}.txt").write_bytes(odd if k == ODD else "".join(rows).encode())


def result_of(folder):
    """Return the notices and each image's rows, or the error's message and None."""
    try:
        dataset = load(folder, image_size=100)
    except InputError as error:
        return [str(error)], None
    own = dataset.candidates
    rows = np.column_stack([own.boxes, own.scores, np.take(dataset.classes.ids, own.labels)])
    parts = np.split(rows, own.offsets[1:-1])
    boxes = {image.name: part.tolist() for image, part in zip(dataset.images, parts, strict=True)}
    return [notice.text for notice in dataset.notices], boxes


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
def test_an_odd_file_changes_no_other_and_is_named_if_damaged(tmp_path, odd, place):
    write_folder(tmp_path, b"")
    _, without = result_of(tmp_path)
    write_folder(tmp_path, odd)
    messages, boxes = result_of(tmp_path)
    if boxes:
        assert len(boxes) == FILES
        sound_rows = odd.replace(b"\0", b"").replace(b"\t", b" ").count(ROW)
        assert boxes.pop(f"{ODD:04}") == [[37.5, 37.5, 62.5, 62.5, 0.5, 1]] * sound_rows
        assert boxes.items() <= without.items()
    if place:
        assert any(f"{ODD:04}.txt{place}" in message for message in messages)
    else:
        assert boxes and not any(".txt" in message for message in messages)
