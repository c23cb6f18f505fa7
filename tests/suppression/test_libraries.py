"""The same boxes as OpenCV, ONNX Runtime and ensemble-boxes."""

import json
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
from ensemble_boxes import weighted_boxes_fusion
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper

import nmsviewer as nv
from benchmarks.scenes import clustered
from nmsviewer import Settings, suppress
from nmsviewer.model.geometry import xyxy_to_xywh


def onnx_nms(boxes, scores, settings):
    inputs = {
        "boxes": boxes[None],
        "scores": scores[None, None],
        "limit": np.int64([len(scores)]),
        "iou": np.float32([settings.iou]),
        "score": np.float32([settings.score]),
    }
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), None)
        for name, value in inputs.items()
    ]
    node = helper.make_node("NonMaxSuppression", list(inputs), ["kept"])
    output = helper.make_tensor_value_info("kept", TensorProto.INT64, None)
    graph = helper.make_graph([node], "nms", declared, [output])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 11)])
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0][:, 2]


@pytest.mark.parametrize("iou", [0.05, 0.5, 0.8])
def test_standard_equals_opencv_and_onnx_runtime(iou):
    boxes, scores, _ = clustered(4000, side=700)
    scores, settings = scores.round(2), Settings(score=0.1, iou=iou)
    keep = suppress(boxes, scores, None, settings).keep
    assert_array_equal(keep, cv2.dnn.NMSBoxes(xyxy_to_xywh(boxes), scores, settings.score, iou))
    assert_array_equal(keep, onnx_nms(boxes, scores, settings))


def test_per_class_equals_opencv_on_real_candidates(data):
    for file in sorted((data / "coco" / "yolox").glob("*.npz"))[:20]:
        boxes, scores, labels = (np.load(file)[name] for name in ("boxes", "scores", "labels"))
        keep = suppress(boxes, scores, labels, Settings(score=0.001, iou=0.65)).keep
        xywh = xyxy_to_xywh(boxes + np.float64(1000))  # its class offsets need positive coordinates
        assert_array_equal(keep, cv2.dnn.NMSBoxesBatched(xywh, scores, labels, 0.001, 0.65))


@pytest.mark.parametrize(
    ("method", "theirs"),
    [
        ("soft-linear", cv2.dnn.SOFT_NMSMETHOD_SOFTNMS_LINEAR),
        ("soft-gaussian", cv2.dnn.SOFT_NMSMETHOD_SOFTNMS_GAUSSIAN),
    ],
)
def test_soft_equals_opencv(method, theirs):
    boxes, scores, _ = clustered(2000, side=600)
    boxes = boxes.round()  # OpenCV takes whole coordinates only
    outcome = suppress(boxes, scores, None, Settings(method=method, score=0.005, iou=0.3125))
    xywh = xyxy_to_xywh(boxes).astype(np.int32)
    decayed, keep = cv2.dnn.softNMSBoxes(xywh, scores, 0.005, 0.3125, 0, 0.5, theirs)
    assert_array_equal(outcome.keep, keep)
    assert_allclose(outcome.scores, decayed, rtol=1e-4)


@pytest.mark.parametrize("iou", [0.2, 0.55, 0.75])
def test_wbf_equals_ensemble_boxes(iou):
    boxes, scores, labels = clustered(1500, classes=3, side=400)
    boxes = (boxes + 200) / 1024  # it expects coordinates between 0 and 1
    outcome = suppress(boxes, scores, labels, Settings(method="wbf", score=0, iou=iou))
    fused = weighted_boxes_fusion([boxes], [scores], [labels], iou_thr=iou)
    our_order, their_order = (np.argsort(kept[:, 0]) for kept in (outcome.boxes, fused[0]))
    for ours, theirs in zip((outcome.boxes, outcome.scores, outcome.labels), fused, strict=True):
        assert_allclose(ours[our_order], theirs[their_order], rtol=1e-5)


def test_a_scene_with_ties_keeps_what_torchvision_kept():
    scene = json.loads(Path(__file__).with_name("torchvision_keep.json").read_text())
    for iou, keep in scene["keep"].items():
        settings = nv.Settings(score=0, iou=float(iou))
        assert nv.suppress(scene["boxes"], scene["scores"], settings=settings).keep.tolist() == keep
