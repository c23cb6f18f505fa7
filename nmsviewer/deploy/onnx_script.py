"""A script that builds the NMS nodes of `deploy.graph` as an ONNX model of their own."""

from typing import Any

from nmsviewer.deploy.graph import Graph, filtered, scored_pairs, suppressed
from nmsviewer.deploy.text import ClassLegend, lines, paragraph, when
from nmsviewer.model import Settings

_START = """\
import onnx
from numpy import asarray, float32, inf, int64
from onnx import TensorProto, helper, numpy_helper

# It takes one image's boxes as x1 y1 x2 y2, and a score for each class and box.
inputs = [
    helper.make_tensor_value_info("boxes", TensorProto.FLOAT, [1, "N", 4]),
    helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, "classes", "N"]),
]
outputs = [
    helper.make_tensor_value_info("kept_boxes", TensorProto.FLOAT, ["K", 4]),
    helper.make_tensor_value_info("kept_scores", TensorProto.FLOAT, ["K"]),
    helper.make_tensor_value_info("kept_labels", TensorProto.INT64, ["K"]),
]
graph = helper.make_graph([], "nms", inputs, outputs)


def constant(value):
    array, name = asarray(value), f"constant_{len(graph.initializer)}"
    array = array.astype(float32 if array.dtype.kind == "f" else int64)
    graph.initializer.append(numpy_helper.from_array(array, name))
    return name


def node(results, operator, *sources, **attributes):
    names = [each if isinstance(each, str) else constant(each) for each in sources]
    graph.node.append(helper.make_node(operator, names, results, **attributes))

"""
_SIZE_INPUT = """\
# It also takes the image's width and height.
graph.input.append(helper.make_tensor_value_info("image_size", TensorProto.FLOAT, [2]))"""
_END = """
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
onnx.save(model, "nms.onnx")"""


class _Calls(Graph):
    """Writes each node as a call of the script's `node`."""

    def __init__(self) -> None:
        super().__init__(None)
        self.calls: list[str] = []

    def node(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> list[str]:
        results = [f"t{next(self._numbers)}" for _ in range(outputs)]
        self.call(results, operator, *inputs, **attributes)
        return results

    def call(self, *arguments: Any, **attributes: Any) -> None:
        words = [*map(repr, arguments), *(f"{key}={value}" for key, value in attributes.items())]
        self.calls.append(f"node({', '.join(words)})")


def script(settings: Settings, legend: ClassLegend, clip: bool = False) -> str:
    """Return a script that saves the settings as an ONNX model, which may `clip` its result."""
    op, lowest = _Calls(), min([settings.score, *settings.class_score.values()])
    corners, scores = op("Gather", "boxes", 0), op("Transpose", op("Gather", "scores", 0))
    classes = op("Gather", op("Shape", "scores"), 1)
    ranked = scored_pairs(op, corners, scores, classes, settings.best_class, lowest)
    kept = filtered(op, suppressed(op, ranked, settings), settings, "image_size")
    if clip:
        far_corner = op("Concat", "image_size", "image_size", axis=0)
        kept = kept._replace(corners=op("Min", op("Relu", kept.corners), far_corner))
    for name, tensor in zip(("kept_boxes", "kept_scores", "kept_labels"), kept, strict=True):
        op.call([name], "Identity", tensor)
    return lines(
        _START,
        when(clip or settings.zone, _SIZE_INPUT),
        f"# Score over {settings.score}, NMS IoU {settings.iou}.",
        paragraph(legend.remark),
        *(f"# Class {number} is {name!a}." for number, name in legend.names.items()),
        *op.calls,
        _END,
    )
