"""An Ultralytics checkpoint, run by the user's own installation."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from nmsviewer.inference.detector import Overrides, library, library_errors, torch_device
from nmsviewer.inference.network import Network
from nmsviewer.io.loading.load import parse_size
from nmsviewer.model import Array, InputError


class UltralyticsModel(Network):
    """The network in a .pt file, up to its raw head. Loading the file runs the code in it."""

    def __init__(self, path: Path, overrides: Overrides) -> None:
        if not path.is_file():  # Ultralytics would download one
            raise InputError(f"{path}: no such model file")
        purpose = f"{path}: running a .pt file needs Ultralytics"
        failure = f"{path}: Ultralytics cannot load it (export it to ONNX instead)"
        with library_errors(failure):
            model = _load(path, purpose)
            self._torch = library("torch", purpose, "ultralytics")
            self.device = torch_device(self._torch)
            self._module = _with_raw_head(model.model).to(self.device)
            stated = {
                "task": model.task,
                "head": type(self._module.model[-1]).__name__,
                "end2end": bool(getattr(self._module, "end2end", False)),
                "names": self._module.names,
            }
            channels = self._module.yaml.get("channels", 3)
            # A list holds the height first.
            trained = parse_size(
                np.flip(model.overrides.get("imgsz") or 640).tolist(), "input_size"
            )
            stride = max(32, int(self._module.stride.max()))
        assert trained is not None
        width, height = (-(-side // stride) * stride for side in overrides.input_size or trained)
        super().__init__(path, stated, overrides, (width, height), channels)

    def forward(self, batch: Array, gain: tuple[float, float]) -> dict[str, Array]:
        with self._torch.inference_mode():
            output = self._module(self._torch.from_numpy(batch).to(self.device))
        while isinstance(output, list | tuple):  # masks and feature maps follow
            output = output[0]
        return {"output": np.asarray(output.cpu())}


def _load(path: Path, purpose: str) -> Any:
    """Return the checkpoint as a `YOLO`, without letting Ultralytics install or fetch anything."""
    from unittest.mock import patch  # slow to import

    # The import looks up two hosts unless it is offline, and a missing module makes it run pip.
    with patch.dict(os.environ, YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false"):
        ultralytics = library("ultralytics", purpose, "ultralytics")
        checks = library("ultralytics.utils.checks", purpose, "ultralytics")
        # The caller may have imported it before, with other settings.
        with patch.object(checks, "AUTOINSTALL", False), TemporaryDirectory() as folder:
            # Given the bare name of a damaged file, it would delete the file and fetch another.
            name = str(path.absolute())
            if "'" in name or checks.check_yolov5u_filename(name, False) != name:
                name = shutil.copy(path, f"{folder}/model.pt")  # it would fetch an altered name
            return ultralytics.YOLO(name, verbose=False)


def _with_raw_head(module: Any) -> Any:
    """Return the module ready to predict, through its head for NMS if it has both kinds."""
    head = module.model[-1]
    if getattr(head, "end2end", False) and getattr(head, "cv2", None) is not None:
        head.end2end = False
    return module.float().fuse(verbose=False).eval()
