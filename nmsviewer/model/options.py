"""The table of options: a row for each field of `Source`, `Settings`, `Scoring` and `Goal`.

The flags, the window's controls, the checks of values and the tables of settings are made from
these rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from nmsviewer.model.methods import METHODS, PARAMETERS

Kind = Literal[
    "any", "fraction", "positive",  # numbers, as in `Parameter.domain`
    "optional fraction", "cap",  # these two may be None, for off and for no limit
    "flag", "switch",  # true or false; only a flag can be turned off on the command line
    "whole", "choice", "text", "path", "file", "size",
    "classes", "groups", "score by class", "iou by class", "class map",
    "pixels", "zone", "where", "tag", "amount",
]  # fmt: skip


@dataclass(frozen=True)
class OptionSpec:
    """What one option takes, and what every interface calls it."""

    name: str
    kind: Kind
    title: str
    """The label of its control."""
    help: str
    """The option's tooltip, and its text in --help."""
    choices: Mapping[Any, str] = field(default_factory=dict)
    """For a choice, each value with its title."""


CLASS_MODES = {"per-class": "Per class", "agnostic": "Agnostic", "cross-class": "Cross-class"}
OVERLAPS = {"iou": "IoU", "ios": "IoS", "probiou": "ProbIoU", "hull": "hull IoU"}
PROTOCOLS = {"coco": "COCO", "voc": "VOC", "voc07": "VOC 11-point"}
_UNITS = {"pixels": "Pixels", "normalised": "Normalised"}

# fmt: off
_INPUT = (
    OptionSpec("candidates", "path", "Candidates",
               "The detector's boxes from before NMS: a file or a folder."),
    OptionSpec("truth", "path", "Ground truth", "The ground truth: a file or a folder."),
    OptionSpec("images", "path", "Photos", "An image, a folder of them, or a video."),
    OptionSpec("names", "file", "Class names", "Class names: data.yaml, or one name a line."),
    OptionSpec("candidates_names", "file", "Candidates' class names",
               "Class names for the candidates alone."),
    OptionSpec("truth_names", "file", "Truth's class names", "Class names for the truth alone."),
    OptionSpec("encoding", "text", "Text encoding",
               "The encoding of text files that are not Unicode, such as cp1251."),
    OptionSpec("upright", "flag", "Rotated boxes", "Take the upright box around each rotated one.",
               {True: "The upright box around each"}),
    OptionSpec("candidates_columns", "text", "Candidates' columns",
               'The columns of a table, such as "class score x y w h", out of image frame track '
               "class score x1 y1 x2 y2 x3 y3 x4 y4 x y cx cy w h angle degrees, and _ to skip "
               "one."),
    OptionSpec("truth_columns", "text", "Truth's columns",
               'The columns of the truth, such as "class x1 y1 x2 y2".'),
    OptionSpec("candidates_units", "choice", "Candidates' units",
               "Whether the candidates are in pixels, or in fractions of the image.", _UNITS),
    OptionSpec("truth_units", "choice", "Truth's units",
               "Whether the truth is in pixels, or in fractions of the image.", _UNITS),
    OptionSpec("candidates_first_frame", "whole", "Candidates' first frame",
               "The number that the candidates give a video's first frame. By default 0 for CVAT "
               "and where there is a frame 0, and otherwise 1."),
    OptionSpec("truth_first_frame", "whole", "Truth's first frame",
               "The number that the truth gives a video's first frame."),
    OptionSpec("image_size", "size", "Image size",
               "The size of images that are absent, such as 1920x1080."),
    OptionSpec("head", "text", "Head",
               "The layout of raw output, such as yolov5, yolov8 or yolox."),
    OptionSpec("input_size", "size", "Input size", "The network's input size, such as 640."),
    OptionSpec("class_map", "class map", "Rename classes",
               "Rename classes on both sides as they are loaded, such as "
               "person=pedestrian,van=car."),
    OptionSpec("unlabelled", "choice", "Unlabelled images",
               "Whether an image with no label file or row is left out, or has no objects.",
               {"skip": "Leave them out", "empty": "They hold no objects"}),
    OptionSpec("split", "choice", "Split", "Which images of a data.yaml to take.",
               {"train": "train", "val": "val", "test": "test"}),
    OptionSpec("tags", "file", "Tags",
               "A CSV file with a row for each image: its name, and then any columns."),
    OptionSpec("where", "where", "Images that count",
               "Only the images with these tags count, such as prefix=MOT17-04, name=night* or "
               "frame=300:350. Commas mean or."),
)
_SETTINGS = (
    *(OptionSpec(row.name, row.domain, row.title, row.help) for row in PARAMETERS.values()),
    OptionSpec("method", "choice", "Variant", "The kind of NMS.",
               {name: method.title for name, method in METHODS.items()}),
    OptionSpec("overlap", "choice", "Overlap",
               "Divide the intersection by the union (IoU), or by the smaller box (IoS) to catch "
               "nested boxes. Rotated boxes can also be compared as Gaussians (ProbIoU), or by "
               "their upright hulls.", OVERLAPS),
    OptionSpec("classes", "choice", "Classes",
               "Per class: classes never meet. Agnostic: all are one. Cross-class: another class "
               "suppresses at its own threshold.", CLASS_MODES),
    OptionSpec("groups", "groups", "Groups", "Classes that count as one in NMS."),
    OptionSpec("class_score", "score by class", "Scores by class",
               "A class's own score threshold."),
    OptionSpec("class_iou", "iou by class", "NMS IoUs by class", "A class's own NMS IoU."),
    OptionSpec("only_classes", "classes", "Classes that count",
               "Only these classes count: the rest leave the candidates and the truth."),
    OptionSpec("best_class", "flag", "Best class only",
               "Of candidates with identical coordinates, keep only the best class."),
    OptionSpec("tile_iou", "optional fraction", "Tile IoU",
               "On tiled candidates, NMS runs within each tile first, at this IoU."),
    OptionSpec("top_k", "cap", "Top k", "Only this many of an image's best candidates enter NMS."),
    OptionSpec("max_det", "cap", "Max boxes", "Only this many of an image's best boxes are kept."),
    OptionSpec("min_size", "pixels", "Min size",
               "Only the boxes and objects whose longer side has at least this many pixels count."),
    OptionSpec("zone", "zone", "Zone",
               "Only the boxes and objects whose centre is in this polygon count. Its corners are "
               'in fractions of the image, such as "0,0.4 1,0.4 1,1 0,1".'),
)
_SCORING = (
    OptionSpec("protocol", "choice", "Protocol",
               "Whose rules to follow for matching and for AP. VOC's AP is over all points, and "
               "that of 2007 over 11.", PROTOCOLS),
    OptionSpec("match_iou", "fraction", "Match IoU",
               "A kept box is a true positive if it overlaps an object by at least this."),
    OptionSpec("eval_cap", "cap", "COCO's cap",
               "COCO's AP counts only this many boxes for each image and class. By default 100, "
               "but no limit where an image has over 50 objects of one class."),
    OptionSpec("ap_over", "choice", "AP over",
               "Papers give AP and AR over all scores. Over the kept boxes, they fall as the score "
               "threshold rises.", {"all": "All scores", "kept": "The kept boxes"}),
    OptionSpec("clip", "flag", "Clip to the image",
               "Clip the boxes and the ground truth to the image before matching them. By default, "
               "where the truth runs off its images."),
    OptionSpec("by", "tag", "Slice by",
               "Give figures for each value of this tag, such as prefix or folder. A goal's "
               "floors must then hold in every slice."),
)
_GOAL = (
    OptionSpec("min_precision", "fraction", "Min precision", "The best recall at this precision."),
    OptionSpec("min_recall", "fraction", "Min recall", "The best precision at this recall."),
    OptionSpec("max_fp_per_image", "amount", "Max FP per image",
               "The best recall with at most this many false positives in the mean image."),
    OptionSpec("max_fp_per_hour", "amount", "Max FP per hour",
               "The same for an hour of a video. A false box counts in each frame that has it."),
    OptionSpec("miss_cost", "amount", "Miss cost",
               "The least cost, where a miss costs as much as this many false positives."),
    OptionSpec("count", "switch", "Count", "The least count error in an image, on average."),
    OptionSpec("each_class", "switch", "Each class", "Hold the floor for every class."),
    OptionSpec("confidence", "optional fraction", "Confidence",
               "Hold the floor on new images with this probability. With none, it holds on these "
               "images only."),
    OptionSpec("per_class", "switch", "Per class",
               "Give common classes their own score thresholds."),
)
# fmt: on

OPTIONS = {spec.name: spec for spec in (*_INPUT, *_SETTINGS, *_SCORING, *_GOAL)}
