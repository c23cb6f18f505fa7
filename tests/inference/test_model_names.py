"""Only what is plainly a name on the hub is handed to Transformers."""

import sys

import pytest
from PIL import Image

from nmsviewer import InputError, detect
from nmsviewer.cli import main


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Without Transformers, a name that would reach it is told by the advice to install it."""
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models" / "detr").mkdir(parents=True)
    Image.new("RGB", (9, 9)).save("a.png")


@pytest.mark.parametrize(
    "name", ["models/dter", "modles/detr", "./gone/x", "gone/x/", "gone/deep/x", "gone/x.onnx", "x"]
)
def test_a_mistyped_folder_does_not_go_to_the_hub(name, capsys):
    with pytest.raises(InputError, match="no such model file or folder"):
        detect(name, "a.png", "out")
    assert main(["detect", name, "a.png", "-o", "out"]) == 2
    assert "no such model file or folder" in capsys.readouterr().err


def test_a_hub_name_does():
    with pytest.raises(InputError, match="pip install transformers"):
        detect("facebook/detr", "a.png", "out")
