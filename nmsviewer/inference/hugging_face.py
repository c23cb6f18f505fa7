"""A Hugging Face detector by name or folder, run by the user's own Transformers."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from nmsviewer.heads import known_heads
from nmsviewer.heads.outputs import Outputs
from nmsviewer.inference.detector import (
    Detector,
    Overrides,
    Prediction,
    library,
    library_errors,
    no_effect,
    real_names,
    torch_device,
)
from nmsviewer.inference.network import HEADS_OF_MODEL_TYPE
from nmsviewer.inference.speed import Stopwatch
from nmsviewer.io.common.limits import naming
from nmsviewer.model import Array, InputError
from nmsviewer.model.dataset import Origin

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_MODEL_FILE = re.compile(r".*\.(onnx|ort|pt|pth|bin|safetensors|engine|tflite)", re.I)


def is_hugging_face(path: Path) -> bool:
    """Return whether this is a folder, or a name like owner/model that is no mistyped path."""
    name = path.as_posix()
    is_name = _HUB_NAME.fullmatch(name) and not _MODEL_FILE.fullmatch(name)
    return path.is_dir() or bool(is_name and not _is_meant_as_path(path))


def _is_meant_as_path(path: Path) -> bool:
    """Return whether its first part is here, or nearly names a folder that has the rest."""
    holders = [found.parent.name for found in Path().glob(f"*/{path.name}")]
    return path.parent.exists() or bool(get_close_matches(path.parent.name, holders))


class HuggingFaceModel(Detector):
    """A model of the DETR family, with its own image processor."""

    def __init__(self, path: Path, overrides: Overrides) -> None:
        self.name = self.description = str(path) if path.is_dir() else path.as_posix()
        if path.is_dir() and not (path / "config.json").is_file():
            cause = (
                "a folder must be a Hugging Face model, with a config.json; or name a file in it"
            )
            raise InputError(f"{path}: {cause}")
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
        files = sorted((f.name, f.stat().st_mtime_ns) for f in path.glob("*") if _is_part(f))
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


def _is_part(file: Path) -> bool:
    return file.suffix in (".json", ".safetensors") and file.is_file()
