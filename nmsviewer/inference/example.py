"""A program to start from, for an ONNX model that only a function of the user's can run."""

from pathlib import Path
from typing import Any

from nmsviewer.inference.onnx_model import open_session

_PROGRAM = """\
A function can run any model. Fill in the decoding of this one:

import cv2, numpy as np, nmsviewer as nv, onnxruntime
session = onnxruntime.InferenceSession({model!a})
def my_model(pixels):  # height x width x 3, RGB, from 0 to 255
    image = cv2.resize(pixels, {size}){scale}  # prepare it as the model was trained
    outputs = session.run(None, {{{feed}}})
    # Decode `outputs` into boxes in the pixels of `pixels`, scores and class indices.
    # Each box is x1 y1 x2 y2 or, if rotated, cx cy w h angle.
    boxes, scores, labels = [], [], []
    return boxes, scores, labels
print(nv.detect(my_model, {images!a}, {output!a}, overwrite=True).summary)"""


def function_example(model: Path, images: Path, output: Path) -> str:
    """Return ten lines of Python that feed the model's own inputs, under a line that says so."""
    inputs = open_session(model).get_inputs()
    feed = {one.name: f"np.ones({_sides(one, 1)}, {_type(one)!a})" for one in inputs}
    size, scale = (640, 640), " / 255"
    for image in [one for one in inputs if len(one.shape) in (3, 4)][:1]:
        sides = _sides(image, 640)[-3:]
        is_last = sides[2] in (1, 3)
        (height, width), channels = (sides[:2], sides[2]) if is_last else (sides[1:], sides[0])
        size, scale = (width, height), scale if "float" in image.type else ""
        array = "image[..., :1]" if channels == 1 else "image"
        array += "" if is_last else ".transpose(2, 0, 1)"
        array = f"np.array([{array}] * {_sides(image, 1)[0]})" if len(image.shape) == 4 else array
        feed[image.name] = f"{array.replace('] * 1)', '])')}.astype({_type(image)!a})"
    return _PROGRAM.format(
        model=str(model),
        size=size,
        scale=scale,
        feed=", ".join(f"{name!a}: {code}" for name, code in feed.items()),
        images=str(images),
        output=str(output),
    )


def _sides(value: Any, free: int) -> list[int]:
    return [side if isinstance(side, int) and side > 0 else free for side in value.shape]


def _type(value: Any) -> str:
    name = str(value.type).removeprefix("tensor(").removesuffix(")")
    return "float32" if name == "float" else name
