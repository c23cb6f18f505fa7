"""What is known of the model that made some candidates."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The record that `detect` saves in each file, or that a raw head's layout implies."""

    preset: str | None = None
    """The key in `PRESETS` of the settings that the model's framework runs by default."""
    head: str | None = None
    """The layout of the network's output, such as "yolov8"."""
    input_size: tuple[int, int] | None = None
    """The network's width and height."""
    nms_free: bool = False
    """The model is trained to give one box for each object, as DETR is."""
