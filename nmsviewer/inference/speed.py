"""How fast a model is: the time of each stage, and the arithmetic of a forward pass."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, TypeAlias

from nmsviewer.model.dataset import Latency

Shape: TypeAlias = tuple[int, ...]

# Where each operator has its weights among its inputs.
_CONVOLUTIONS = {"Conv": 1, "ConvInteger": 1, "QLinearConv": 3, "ConvTranspose": 1}
_PRODUCTS = ("MatMul", "MatMulInteger", "QLinearMatMul", "Gemm")


class Stopwatch:
    """Times the stages of each image."""

    def __init__(self) -> None:
        self._images: list[dict[str, float]] = []
        self._current: dict[str, float] = defaultdict(float)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Add the time of the work inside to a stage of the current image."""
        start = perf_counter()
        yield
        self._current[name] += 1000 * (perf_counter() - start)

    def next_image(self) -> None:
        """End the current image."""
        self._images.append(self._current)
        self._current = defaultdict(float)

    def latency(self, device: str | None) -> Latency:
        """Return the median time of the images so far, without their NMS."""
        stages = (time for name, time in self.milliseconds().items() if name != "NMS")
        return Latency(len(self._images), round(sum(stages), 3), device)

    def milliseconds(self) -> dict[str, float]:
        """Return each stage's median, without the first image of several, which warms up."""
        images = self._images[1:] or self._images
        return {name: median(image[name] for image in images) for name in images[0]}


def speed_report(
    milliseconds: dict[str, float], device: str | None, flops: int | None
) -> list[str]:
    """Return the lines that report time and FLOPs."""
    total = sum(milliseconds.values())
    lines = [
        f"Median time for one image{f', on {device}' if device else ''}:",
        *(f"  {name:<14}{time:9.2f} ms" for name, time in milliseconds.items()),
        f"  {'total':<14}{total:9.2f} ms, or {1000 / total:.1f} frames a second",
    ]
    if flops is not None:
        lines.append(
            f"About {_with_prefix(flops)}FLOPs a pass, in convolutions and matrix products."
        )
    return lines


def _with_prefix(count: int) -> str:
    for prefix, unit in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= unit:
            return f"{count / unit:.2f} {prefix}"
    return f"{count} "


def count_flops(path: Path, input_name: str, input_shape: Shape) -> int | None:
    """Return the FLOPs of an ONNX model's convolutions and matrix products, if its shapes tell.

    A multiply-add counts as two.
    """
    try:
        import onnx

        model = onnx.load_model_from_string(path.read_bytes())
        _fix_input(model.graph, input_name, input_shape)
        _drop_weights(model.graph)
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        shapes = _known_shapes(graph)
        return 2 * sum(_multiply_adds(node, shapes) for node in graph.node)
    except Exception:  # no onnx, an unknown size, or a model that only onnxruntime reads
        return None


def _fix_input(graph: Any, name: str, shape: Shape) -> None:
    """Give a dynamic input the size that it ran at, and forget the shapes of any other size."""
    (picture,) = (value for value in graph.input if value.name == name)
    for dimension, size in zip(picture.type.tensor_type.shape.dim, shape, strict=True):
        dimension.dim_value = size
    del graph.value_info[:]


def _drop_weights(graph: Any) -> None:
    """Drop all weights but vectors: shape inference copies the model, and reads no others."""
    for weights in graph.initializer:
        if len(weights.dims) > 1:
            weights.ClearField("raw_data")


def _known_shapes(graph: Any) -> dict[str, Shape]:
    shapes = {weights.name: tuple(weights.dims) for weights in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        sizes = tuple(dimension.dim_value for dimension in value.type.tensor_type.shape.dim)
        if sizes and all(size > 0 for size in sizes):
            shapes[value.name] = sizes
    return shapes


def _multiply_adds(node: Any, shapes: dict[str, Shape]) -> int:
    if node.op_type in _CONVOLUTIONS:
        # One filter runs for each number that comes out or, when transposed, that goes in.
        filters = shapes[node.input[_CONVOLUTIONS[node.op_type]]]
        places = node.input[0] if node.op_type == "ConvTranspose" else node.output[0]
        return prod(shapes[places]) * prod(filters[1:])
    if node.op_type in _PRODUCTS:
        transposed = any(option.name == "transA" and option.i for option in node.attribute)
        return prod(shapes[node.output[0]]) * shapes[node.input[0]][0 if transposed else -1]
    return 0
