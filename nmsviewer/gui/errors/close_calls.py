"""The gallery's items where there is no ground truth: the close calls, and the kept boxes."""

import numpy as np

from nmsviewer.diagnosis.close_calls import CLOSE_CALLS, close_calls
from nmsviewer.gui.errors.items import Cause, Change, Columns, Items, Kind, no_corners
from nmsviewer.gui.theme import CLASS_COLOURS, TRUE_POSITIVE
from nmsviewer.model import Dataset, Outcome, Settings
from nmsviewer.model.arrays import image_of_row

KEPT = Kind("Kept boxes", "Kept", TRUE_POSITIVE, "", on_request=True)
_PAIR = Kind("Near the NMS IoU", "Close call", CLASS_COLOURS[5], "Better box")
_SCORE = Kind("Near the score", "Close call", CLASS_COLOURS[1], "")
_TITLES = {
    "above_iou": (_PAIR, "just suppressed"),
    "below_iou": (_PAIR, "just spared"),
    "above_score": (_SCORE, "just high enough"),
    "below_score": (_SCORE, "just too low"),
}
CLOSE_CAUSES = (
    *(Cause(_TITLES[name][0], name, _TITLES[name][1], text) for name, text in CLOSE_CALLS.items()),
    Cause(KEPT, "kept", "kept", "Kept"),
)


def kept_items(dataset: Dataset, settings: Settings, outcome: Outcome) -> Items:
    """Return an item for each close call, and then one for each kept box."""
    calls, count = close_calls(dataset, settings, outcome), len(outcome.keep)
    kept = Columns(
        cause=np.full(count, len(CLOSE_CALLS)),
        image=image_of_row(outcome.offsets),
        row=dataset.candidates.ids[outcome.keep],
        label=outcome.labels,
        other_label=np.full(count, -1),
        box=outcome.boxes,
        other_box=np.full((count, 4), np.nan),
        score=outcome.scores,
        visibility=np.full(count, np.nan),
        confused_with=np.full(count, -1),
        change=np.full(count, Change.NONE),
        corners=no_corners(count) if outcome.corners is None else outcome.corners,
        other_corners=no_corners(count),
        suppressor_box=no_corners(count),
        neighbour_box=no_corners(count),
    )
    return Items(dataset, CLOSE_CAUSES, Columns.stacked([Columns.of(calls, calls.cause), kept]))
