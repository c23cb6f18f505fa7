"""Running a model installs nothing, and fetches only a name that the user gave.

Every way out is replaced by a recorder that refuses, so nothing here reaches a network.
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from nmsviewer import InputError, detect, load
from tests.frameworks import framework

FRESH_PROCESS = """
import socket, subprocess, sys
import nmsviewer

def refuse(*arguments, **options):
    print("TRIED", arguments)
    raise OSError

start = subprocess.Popen.__init__
subprocess.Popen.__init__ = lambda self, words, *a, **k: (
    refuse(words) if "install" in str(words) else start(self, words, *a, **k)
)
socket.getaddrinfo = socket.socket.connect = refuse
try:
    nmsviewer.detect("needy.pt", "a.png", "out")
except nmsviewer.InputError as error:
    print(error)
"""


@pytest.fixture(autouse=True)
def tried(tmp_path, monkeypatch):
    """The hosts and addresses that were asked for."""
    tried = []

    def refuse(*arguments, **options):
        tried.append(arguments)
        raise OSError

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (64, 64)).save("a.png")
    return tried


def test_a_checkpoint_that_needs_a_missing_module_runs_no_pip():
    framework("ultralytics")
    Path("needy.pt").write_bytes(b"cabsent_module\nThing\n.")  # a pickle of one class
    plain = {k: v for k, v in os.environ.items() if k not in ("YOLO_OFFLINE", "YOLO_AUTOINSTALL")}
    plain["PYTHONPATH"] = str(Path(__file__).parents[2])
    said = subprocess.check_output([sys.executable, "-c", FRESH_PROCESS], env=plain, text=True)
    assert "No module named 'absent_module'" in said
    assert "TRIED" not in said


@pytest.mark.parametrize("name", ["yolov8n.pt", "yolov5s.pt", "o'brien.pt"])
def test_a_damaged_checkpoint_is_neither_deleted_nor_fetched_again(tried, monkeypatch, name):
    downloads = framework("ultralytics.utils.downloads")
    monkeypatch.setattr(downloads, "safe_download", lambda *a, **k: tried.append((a, k)))
    Path(name).write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(InputError, match="cannot load it"):
        detect(name, "a.png", "out")
    assert Path(name).exists()
    assert tried == []


def test_a_folder_whose_config_names_a_backbone_stays_offline(tried):
    transformers = framework("transformers")
    timm = {"in_chans": 3, "out_indices": [1, 2, 3, 4]}
    backbone = transformers.TimmBackboneConfig(backbone="resnet10t", out_indices=[1, 2, 3, 4])
    config = transformers.DetrConfig(
        backbone_config=backbone, d_model=32, encoder_layers=1, decoder_layers=1
    )
    transformers.AutoModelForObjectDetection.from_config(config).save_pretrained("model")
    transformers.DetrImageProcessor(size={"width": 96, "height": 64}).save_pretrained("model")
    # As Transformers 4 saves it.
    older = {"backbone": "resnet10t", "backbone_config": None, "backbone_kwargs": timm}
    file = Path("model/config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | older | {"use_timm_backbone": True}))
    origin = load(detect("model", "a.png", "out").source.candidates).origin
    assert (origin.head, origin.input_size, origin.nms_free) == ("detr", (96, 64), True)
    assert tried == []


def test_a_repository_without_safetensors_is_not_sent_to_a_converter(tried, monkeypatch):
    transformers, loading = framework("transformers"), framework("transformers.modeling_utils")
    backbone = transformers.ResNetConfig(hidden_sizes=[8] * 4, depths=[1] * 4)
    transformers.DetrConfig(backbone_config=backbone).save_pretrained("served")
    asked = []

    def from_the_hub(name, file, **options):
        asked.append(file)
        return "served/config.json" if file == "config.json" else None

    for module in ("modeling_utils", "configuration_utils"):
        monkeypatch.setattr(framework(f"transformers.{module}"), "cached_file", from_the_hub)
    monkeypatch.setattr(loading, "has_file", lambda *a, **k: False)
    monkeypatch.setattr(loading, "auto_conversion", lambda *a, **k: tried.append("converter"))
    monkeypatch.setattr(loading, "is_offline_mode", lambda: False)
    with pytest.raises(InputError, match="safetensors"):
        detect("owner/private-model", "a.png", "out")
    assert "model.safetensors" in asked
    assert "converter" not in tried
