"""The window's way to a model with the NMS inside."""

from nmsviewer.model import Settings
from tests.deploy.test_model_export import NAMES, detections_of, outputs_of, save_model, street  # noqa: F401
from tests.gui.conftest import launch  # noqa: F401


def test_the_dialog_saves_a_model_and_reports_its_run(launch, street, tmp_path):  # noqa: F811
    user = launch(street([1, 2, 3, 6]), settings=Settings(only_classes=[3]))
    save_model("model.onnx", outputs_of("yolov8"), names=str(dict(enumerate(NAMES))))
    user.menu("Settings as Code")
    user.choose("target", "Your .onnx model, with the NMS inside")
    user.press("save model")
    assert user.read("model notes") == "Choose a model."
    user.type("model", str(tmp_path / "model.onnx"))
    user.choose("head", "YOLOv8 and its successors")
    user.answer(tmp_path / "out.onnx")
    user.press("save model")
    assert "gives our boxes" in user.read("model notes")
    assert set(detections_of(tmp_path / "out.onnx")[:, 5]) == {2}
    user.choose("target", "DeepStream")
    assert "not known" in user.read("export notes")
    user.choose("target", "MMDetection")
    assert "tune --for mmdetection" in user.read("export notes")
