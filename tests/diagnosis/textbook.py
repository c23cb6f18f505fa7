"""The causes as docs/misses.md defines them, in plain loops over one image."""

from nmsviewer.evaluation import MatchStatus
from nmsviewer.model import Fate
from tests.diagnosis.misses import iou


class Textbook:
    def __init__(self, image, outcome, matches, scoring):
        self.truth, self.candidates, self.size = image.truth, image.candidates, image.images[0].size
        self.outcome, self.matches, self.scoring = outcome, matches, scoring
        self.objects = range(len(image.truth))
        self.kept = [*zip(outcome.boxes, outcome.labels, strict=True)]
        self.fps = [k for k, status in enumerate(matches.status) if status == MatchStatus.FP]

    def iou(self, box, gt, clip=False):
        pair = box, self.truth.boxes[gt]
        if (clip or self.scoring.clip) and self.size:
            pair = [[min(max(b[k], 0), self.size[k % 2]) for k in range(4)] for b in pair]
        return iou(*pair, pixel=self.scoring.protocol != "coco")

    def fits(self, box, gt, clip=False):
        return self.iou(box, gt, clip) >= self.scoring.match_iou

    def is_near(self, box, gt):
        return self.iou(box, gt) >= min(0.1, self.scoring.match_iou)

    def owner(self, box, label):
        own = [g for g in self.objects if self.truth.labels[g] == label]
        own = [g for g in own if not self.truth.ignored[g] and self.is_near(box, g)]
        return max(own, key=lambda gt: self.iou(box, gt), default=None)

    def fits_only_clipped(self, box, gt):
        return self.fits(box, gt, clip=True) and not self.fits(box, gt)

    def miss(self, gt, is_usable):
        """Return the cause, and the candidates that have it. `is_usable` judges a faint one."""
        label, (x1, y1, x2, y2) = self.truth.labels[gt], self.truth.boxes[gt]
        given, keep = self.candidates.boxes, self.outcome.keep.tolist()
        runs_off = self.size and (min(x1, y1) < 0 or x2 > self.size[0] or y2 > self.size[1])
        fitting = [k for k, own in enumerate(self.candidates.labels == label) if own]
        fitting = [k for k in fitting if self.fits(given[k], gt)]
        own = [k for k in fitting if self.owner(given[k], label) == gt]
        moved = [k for k in own if k in keep and any(self.kept[keep.index(k)][0] != given[k])]
        own_fps = {keep[k]: self.kept[k][0] for k in self.fps if self.owner(*self.kept[k]) == gt}
        on_it = [k for k, (box, _) in enumerate(self.kept) if self.fits(box, gt)]

        def with_fate(*fates):
            return [k for k in own if self.outcome.fate[k] in fates]

        applies = {
            "capped": with_fate(Fate.TOP_K, Fate.MAX_DET),
            "suppressed": with_fate(Fate.SUPPRESSED, Fate.DECAYED, Fate.FUSED) + moved,
            "off_frame": [
                k for k in own_fps if runs_off and self.fits_only_clipped(own_fps[k], gt)
            ],
            "localisation": [*own_fps],
            "wrong_class": [keep[k] for k in on_it if k in self.fps and self.kept[k][1] != label]
            or with_fate(Fate.NOT_BEST_CLASS),
            "low_score": with_fate(Fate.LOW_SCORE),
            "taken": [keep[k] for k in on_it if self.kept[k][1] == label] or fitting,
        }
        cause, rows = next(((c, r) for c, r in applies.items() if r), ("no_candidate", [-1]))
        return "no_candidate" if cause == "low_score" and not is_usable(gt, rows) else cause, rows

    def false_positive(self, position):
        """Return the cause, and the objects that it may speak of."""
        box, label = self.kept[position]
        objects = [gt for gt in self.objects if not self.truth.crowd[gt]]
        same = {gt for gt in objects if self.truth.labels[gt] == label}
        fitted = {gt for gt in objects if self.fits(box, gt)}
        found = {gt for gt in objects if self.matches.found_by[gt] >= 0}
        owner = self.owner(box, label)
        applies = {
            "duplicate": fitted & same & found,
            "cross_class_duplicate": (fitted - same) & found,
            "wrong_class": fitted - same,
            "off_frame": owner is not None and self.fits_only_clipped(box, owner) and {owner},
            "localisation": {gt for gt in same if self.is_near(box, gt)},
        }
        return next(((c, rows) for c, rows in applies.items() if rows), ("background", {-1}))
