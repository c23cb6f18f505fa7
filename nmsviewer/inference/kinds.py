"""Opening a model of any kind: ONNX, or what Transformers, Ultralytics or a function runs."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np

from nmsviewer.heads import known_heads
from nmsviewer.heads.known_heads import Outputs
from nmsviewer.inference.detector import (
    Detector,
    Overrides,
    Prediction,
    Stopwatch,
    library,
    library_errors,
    no_effect,
    real_names,
    torch_device,
)
from nmsviewer.inference.network import HEADS_OF_MODEL_TYPE, Network
from nmsviewer.inference.onnx_model import OnnxModel
from nmsviewer.io.common.limits import naming
from nmsviewer.io.loading.load import parse_size
from nmsviewer.io.readers import keyed
from nmsviewer.model import Array, InputError
from nmsviewer.model.dataset import Origin
from nmsviewer.model.geometry import BOX_SHAPES, is_rotated

PathLike: TypeAlias = str | os.PathLike[str]
Function: TypeAlias = Callable[[Array], Any]

_PARTS = ("boxes", "scores", "labels")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_MODEL_FILE = re.compile(r".*\.(onnx|ort|pt|pth|bin|safetensors|engine|tflite)", re.I)


def is_hugging_face(path: Path) -> bool:
    """Return whether this is a folder, or a name like owner/model that is no mistyped path."""
    name = path.as_posix()
    is_name = _HUB_NAME.fullmatch(name) and not _MODEL_FILE.fullmatch(name)
    return path.is_dir() or bool(is_name and not _is_meant_as_path(path))


def _is_meant_as_path(path: Path) -> bool:
    """Return whether the owner in owner/model is a folder here, or a misspelling of one."""
    holders = [found.parent.name for found in Path().glob(f"*/{path.name}")]
    return path.parent.exists() or bool(get_close_matches(path.parent.name, holders))


class HuggingFaceModel(Detector):
    """A model of the DETR family, with its own image processor."""

    def __init__(self, path: Path, overrides: Overrides) -> None:
        self.name = self.description = str(path) if path.is_dir() else path.as_posix()
        if path.is_dir() and not (path / "config.json").is_file():
            cause = "a folder must be a Hugging Face model, with a config.json"
            raise InputError(f"{path}: {cause}; or name a file in it")
        purpose = f"{self.name}: running a Hugging Face model needs Transformers"
        transformers = library("transformers", purpose, "transformers torch torchvision timm")
        self._torch = library("torch", purpose, "transformers torch torchvision timm")
        self.device = torch_device(self._torch)
        where = "" if path.is_dir() else "no such file, and "
        failure = f"{self.name}: {where}Transformers cannot load it as a detector"
        with library_errors(failure), _fetching_only_the_model(offline=path.is_dir()):
            # No code may come with the model: not its own, not in a pickle, not as a kernel.
            module, loading = transformers.AutoModelForObjectDetection.from_pretrained(
                self.name,
                trust_remote_code=False,
                use_safetensors=True,
                attn_implementation="eager",
                output_loading_info=True,
            )
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                self.name, trust_remote_code=False
            )
            self._module = module.float().to(self.device).eval()
        if missing := sorted(k for k in loading["missing_keys"] if "num_batches" not in k):
            raise InputError(f"{self.name}: it lacks weights, such as {missing[0]}")
        self.names = real_names(module.config.id2label)
        self.class_count = module.config.num_labels
        self.why_prepared = "by the model's own image processor"
        given = (name for name in ("head", "prepare") if getattr(overrides, name))
        self.notices = no_effect("A Hugging Face model has its own head and processor.", *given)
        size = overrides.input_size
        self._resizing = {"size": {"width": size[0], "height": size[1]}} if size else {}
        model_type = module.config.model_type
        of_type = (head for head, types in HEADS_OF_MODEL_TYPE.items() if model_type in types)
        own = dict(getattr(self._processor, "size", None) or {})
        size = size or ((own["width"], own["height"]) if own.get("width") else None)
        self.origin = Origin(head=next(of_type, None), input_size=size, nms_free=True)
        parts = (file for file in path.glob("*") if file.suffix in (".json", ".safetensors"))
        files = sorted((file.name, file.stat().st_mtime_ns) for file in parts if file.is_file())
        self.identity = files or self.name, module.config.to_json_string(), overrides

    def predict(self, pixels: Array, stopwatch: Stopwatch) -> Prediction:
        with library_errors(f"{self.name}: the model failed"):
            with stopwatch.stage("preprocessing"):
                inputs = self._processor(
                    images=pixels.copy(),
                    input_data_format="channels_last",
                    return_tensors="pt",
                    **self._resizing,
                )
            with stopwatch.stage("forward pass"), self._torch.inference_mode():
                output = self._module(**inputs.to(self.device))
                arrays = {key: output[key].cpu().numpy() for key in ("pred_boxes", "logits")}
        with stopwatch.stage("decoding"), naming(self.name):
            has_no_object = arrays["logits"].shape[-1] != self.class_count
            head = "detr" if has_no_object else "detr-sigmoid"
            table, size = Outputs("logits", (*arrays,)).joined(arrays), pixels.shape[1::-1]
            boxes, scores, labels = known_heads.decode(table, head, (size[0], size[1]))
            # Under `pad_size` a model learns boxes in fractions of the padded image.
            if "pixel_mask" in inputs and getattr(self._processor, "do_convert_annotations", True):
                mask = inputs["pixel_mask"][0].cpu().numpy()
                boxes /= np.tile([mask[0].mean(), mask[:, 0].mean()], 2)
            return Prediction(boxes, scores, labels)


@contextmanager
def _fetching_only_the_model(*, offline: bool) -> Iterator[None]:
    """Keep Transformers from any request but those for the named model's files."""
    from unittest.mock import patch  # slow to import

    with (
        # It would ask a public service to convert a repository that has no safetensors.
        patch.dict(os.environ, DISABLE_SAFETENSORS_CONVERSION="true"),
        # It would ask the hub whether a backbone, such as resnet50, is a repository.
        patch("huggingface_hub.HfApi.repo_exists", lambda _, name: "/" in name),
        patch("huggingface_hub.constants.HF_HUB_OFFLINE", True) if offline else nullcontext(),
    ):
        yield


class UltralyticsModel(Network):
    """The network in a .pt file, up to its raw head. Loading the file runs the code in it."""

    def __init__(self, path: Path, overrides: Overrides) -> None:
        if not path.is_file():  # Ultralytics would download one
            raise InputError(f"{path}: no such model file")
        purpose = f"{path}: running a .pt file needs Ultralytics"
        failure = f"{path}: Ultralytics cannot load it (export it to ONNX instead)"
        with library_errors(failure):
            model = _load_checkpoint(path, purpose)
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
            imgsz = model.overrides.get("imgsz") or 640  # a list holds the height first
            trained = parse_size(np.flip(imgsz).tolist(), "input_size")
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


def _load_checkpoint(path: Path, purpose: str) -> Any:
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


class FunctionModel(Detector):
    """The user's function from pixels to boxes. Its errors pass through as they are."""

    def __init__(self, function: Function, overrides: Overrides) -> None:
        self._function = function
        self.name = self.description = getattr(function, "__name__", type(function).__name__)
        code = getattr(function, "__code__", None)
        constants = [c for c in getattr(code, "co_consts", ()) if isinstance(c, int | float | str)]
        self.identity = self.name, getattr(code, "co_code", None), constants
        given = (name for name, value in vars(overrides).items() if value)
        cause = "A function prepares its own input, and decodes its own output."
        self.notices = no_effect(cause, *given)

    def predict(self, pixels: Array, stopwatch: Stopwatch) -> Prediction:
        with stopwatch.stage("the function"):
            returned = self._function(pixels.copy())  # it may draw on them
        if isinstance(returned, Mapping):
            returned = [returned[key] for key in _PARTS if key in returned]
        if not isinstance(returned, tuple | list) or len(returned) != len(_PARTS):
            raise self._error("it must return boxes, scores and labels")
        boxes, scores, labels = (
            keyed.numbers_of(values, f"{self.name}: {part}")
            for part, values in zip(_PARTS, returned, strict=True)
        )
        boxes = boxes if boxes.size else boxes.reshape(0, 4)
        are_boxes = boxes.shape[1:] == (4,) or is_rotated(boxes)
        if not are_boxes or not scores.shape == labels.shape == boxes.shape[:1]:
            shapes = f"{boxes.shape}, {scores.shape} and {labels.shape}"
            raise self._error(
                f"expected boxes of {BOX_SHAPES}, N scores and N labels, not {shapes}"
            )
        if not ((labels >= 0) & (labels < 2**31) & (labels == np.floor(labels))).all():
            raise self._error("labels must be class indices: whole numbers from 0")
        return Prediction(
            boxes.astype(np.float32), scores.astype(np.float32), labels.astype(np.int32)
        )

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.name}: {cause}", code="invalid_prediction")


def runs_code(path: Path) -> bool:
    """Return whether loading this model runs whatever code its file holds, as a .pt file does."""
    return path.suffix.lower() == ".pt" and not is_hugging_face(path)


def is_model(path: Path) -> bool:
    """Return whether a file or folder is plainly a model, as when it is dropped on the window."""
    if path.is_dir():
        return (path / "config.json").is_file() and any(path.glob("*.safetensors"))
    return path.suffix.lower() in (".onnx", ".pt")


def open_model(model: PathLike | Function, overrides: Overrides) -> Detector:
    """Return a model, ready to run."""
    if callable(model):
        return FunctionModel(model, overrides)
    path = Path(model).expanduser()
    if isinstance(model, str) and (model.startswith(".") or model.endswith(("/", os.sep))):
        path = path.absolute()  # ./a/b is no name on the hub
    if is_hugging_face(path):
        return HuggingFaceModel(path, overrides)
    return UltralyticsModel(path, overrides) if runs_code(path) else OnnxModel(path, overrides)
