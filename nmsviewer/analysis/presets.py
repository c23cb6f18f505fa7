"""The default settings of well-known detection libraries."""

from nmsviewer.model import Settings

PRESETS = {
    "Ultralytics predict": Settings(
        score=0.25, iou=0.7, best_class=True, top_k=30_000, max_det=300
    ),
    "Ultralytics val": Settings(score=0.001, iou=0.7, top_k=30_000, max_det=300),
    "torchvision Faster R-CNN": Settings(score=0.05, iou=0.5, max_det=100),
    # RetinaNet's cap of 1,000 before NMS is for each pyramid level, which `top_k` cannot express.
    "torchvision RetinaNet": Settings(score=0.05, iou=0.5, max_det=300),
    "MMDetection Faster R-CNN": Settings(score=0.05, iou=0.5, max_det=100),
}
