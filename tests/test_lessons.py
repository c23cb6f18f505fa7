"""Every claim of every lesson: the figure is computed, and must be the one that the text gives."""

import json
import math
import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import shapely
from shapely import affinity

import nmsviewer as nv
from nmsviewer.evaluation import Run
from nmsviewer.io.common.files import resource
from nmsviewer.io.scenes import lessons, open_lesson, save_lesson
from nmsviewer.lessons import DRAWINGS, detectors, drawing_for
from nmsviewer.lessons.curves import ranked_list
from nmsviewer.lessons.drawing import SceneRun
from nmsviewer.model import METHODS
from nmsviewer.model.scene import Scene, SceneBox, SceneObject
from nmsviewer.suppression import suppress_dataset
from tests.evaluation.scenes import evaluate_outcome

FIFTHS = (0.2, 0.4, 0.6, 0.8, 1)


class Given:
    """A lesson being given. Boxes go by their scores, as they do in its text."""

    def __init__(self, name):
        self.lesson = open_lesson(resource("lessons") / f"{name}.json")
        self.scene = self.lesson.scene

    def box(self, score):
        (found,) = (found.box for found in self.scene.boxes if found.score == score)
        return found

    def outcome(self, **changes):
        return suppress_dataset(self.scene.dataset(), replace(self.lesson.settings, **changes))

    def kept(self, **changes):
        rows = self.scene.dataset().candidates.ids[self.outcome(**changes).keep]
        return [self.scene.boxes[row].score for row in rows]

    def errors(self, **changes):
        """False positives and misses."""
        outcome = self.outcome(**changes)
        metrics = evaluate_outcome(self.scene.dataset(), outcome, self.lesson.scoring).metrics
        return metrics["fp"], metrics["fn"]

    def rows(self):
        return ranked_list(Run(self.scene.dataset(), self.lesson.settings, self.lesson.scoring))

    def says(self, words):
        lesson = self.lesson
        return any(words in text for text in (lesson.text, lesson.try_this, lesson.answer))

    def change(self, score, /, **changes):
        boxes = [replace(b, **changes) if b.score == score else b for b in self.scene.boxes]
        self.scene = replace(self.scene, boxes=tuple(boxes))

    def drawing(self, **changes):
        settings = replace(self.lesson.settings, **changes)
        run = SceneRun(self.scene, self.scene.dataset(), settings, self.lesson.scoring)
        return drawing_for(self.lesson.show, run, self.lesson.select)

    def filled(self, **changes):
        """The numbers of the drawing's formulas."""
        return [filled for *_, filled in self.drawing(**changes).formulas()]

    def hits(self, score=0.25, nms_iou=1, match_iou=0.5):
        """By the textbook's loops alone: whether each kept box is a TP, best first."""
        kept, free, hits = [], list(self.scene.objects), []
        for det in sorted(self.scene.boxes, key=lambda det: -det.score):
            rivals = [other.box for other in kept if other.label == det.label]
            if det.score > score and all(iou(det.box, box) <= nms_iou for box in rivals):
                kept.append(det)
        for det in kept:
            fits = [
                gt for gt in free if gt.label == det.label and iou(gt.box, det.box) >= match_iou
            ]
            if fits:
                free.remove(max(fits, key=lambda gt: iou(gt.box, det.box)))
            hits.append(bool(fits))
        return hits

    def counts(self, **thresholds):
        hits = self.hits(**thresholds)
        return sum(hits), len(hits) - sum(hits), len(self.scene.objects) - sum(hits)

    def ap(self, levels, match_iou=0.5):
        """The mean, over levels of recall, of the best precision at that recall or more."""
        hits, objects = self.hits(score=0, match_iou=match_iou), len(self.scene.objects)
        curve = [(sum(hits[:n]) / objects, sum(hits[:n]) / n) for n in range(1, len(hits) + 1)]
        return np.mean([max((p for r, p in curve if r >= at), default=0) for at in levels])


def area(box):
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def shared(a, b):
    return area([*map(max, a[:2], b[:2]), *map(min, a[2:], b[2:])])


def iou(a, b):
    return shared(a, b) / (area(a) + area(b) - shared(a, b))


def diou(a, b):
    apart = math.dist(*(((box[0] + box[2]) / 2, (box[1] + box[3]) / 2) for box in (a, b)))
    diagonal = math.dist([*map(min, a[:2], b[:2])], [*map(max, a[2:], b[2:])])
    return iou(a, b) - apart**2 / diagonal**2


@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.title)
def test_every_lesson_asks_a_question_and_has_its_boxes_in_the_picture(lesson):
    boxes = np.array([item.box for item in lesson.scene.boxes + lesson.scene.objects])
    assert (boxes >= 0).all() and (boxes <= lesson.scene.size * 2).all()
    assert lesson.question.endswith("?") and lesson.answer and lesson.try_this


def test_lessons_come_in_the_order_of_their_files():
    titles = [lesson.title for lesson in lessons()]
    assert titles[0] == "IoU and greedy NMS" and titles[9] == "From a ranked list to AP"
    assert len(set(titles)) == len(titles)
    assert {lesson.show for lesson in lessons()} == {"boxes", *DRAWINGS}


def test_greedy_nms_leaves_two_of_six_until_the_iou_is_raised():
    greedy = Given("1-greedy")
    assert (len(greedy.scene.boxes), len(greedy.scene.objects)) == (6, 2)
    assert greedy.says(f"at an IoU of {iou(greedy.box(0.78), greedy.box(0.92)):.2f}, until")
    assert greedy.kept() == [0.92, 0.88]
    assert greedy.errors() == (0, 0)
    assert greedy.kept(iou=0.6) == [0.92, 0.88, 0.61, 0.45]
    assert iou(greedy.box(0.61), greedy.box(0.92)) < iou(greedy.box(0.78), greedy.box(0.92))
    assert iou(greedy.box(0.45), greedy.box(0.88)) < iou(greedy.box(0.7), greedy.box(0.88))
    assert greedy.says("by 0.70 all six") and len(greedy.kept(iou=0.7)) == 6
    assert greedy.says(f"{iou((0, 0, 2, 1), (1, 0, 3, 1)):.2f}. They share half")
    a, b = greedy.box(0.78), greedy.box(0.92)
    union = area(a) + area(b) - shared(a, b)
    assert greedy.filled() == [f"{shared(a, b):,.0f} / {union:,.0f} = 0.65 > 0.50"]


def test_soft_nms_keeps_the_person_that_standard_nms_loses():
    crowd = Given("2-crowd")
    assert iou(crowd.box(0.9), crowd.box(0.85)) == pytest.approx(0.65)
    assert crowd.says("at an IoU of 0.65")
    assert (crowd.kept(), crowd.errors()) == ([0.9], (0, 1))
    assert crowd.says(f"“{METHODS['soft-gaussian'].title}”")
    assert crowd.says(f"from 0.85 to {crowd.outcome(method='soft-gaussian').scores[1]:.2f},")
    assert crowd.errors(method="soft-gaussian") == (0, 0)
    factor = math.exp(-(0.65**2) / 0.5)
    assert crowd.filled(method="soft-gaussian")[-1] == f"0.85 × {factor:.2f} = {0.85 * factor:.2f}"
    assert crowd.filled()[-1] == "0.85 × 0.00 = 0.00"
    assert crowd.says("all four duplicates") and crowd.counts(nms_iou=0.7) == (2, 0, 0)
    assert Given("1-greedy").counts(nms_iou=0.7) == (2, 4, 0)


def test_the_decay_is_drawn_under_a_score_threshold_that_soft_nms_refuses():
    pair = Given("2-crowd").drawing(score=-1).pair
    overlaps = np.linspace(0, 1, len(pair.curves["standard"]))
    assert pair.curves["standard"] == pytest.approx(1.0 * (overlaps <= 0.5))
    assert pair.curves["soft-linear"] == pytest.approx(1 - overlaps * (overlaps > 0.5), abs=1e-6)
    assert pair.curves["soft-gaussian"] == pytest.approx(np.exp(-(overlaps**2) / 0.5), abs=1e-6)


def test_diou_tells_centres_together_from_centres_apart():
    centres = Given("3-diou")
    left, right = (centres.box(0.9), centres.box(0.7)), (centres.box(0.85), centres.box(0.75))
    assert left[0][2] < right[0][0]
    assert iou(*left) == pytest.approx(iou(*right)) == pytest.approx(diou(*left))
    assert centres.says(f"at an IoU of {iou(*left):.2f}.")
    assert centres.says(f"leaves {diou(*left):.2f} on the left, but {diou(*right):.2f} on")
    assert (centres.kept(), centres.errors()) == ([0.9, 0.85, 0.75], (0, 0))
    assert centres.filled()[-1].endswith(f"= {diou(*right):.2f} ≤ 0.50")
    assert centres.says(f"“{METHODS['standard'].title}”")
    assert centres.kept(method="standard") == [0.9, 0.85]
    assert centres.errors(method="standard") == (0, 1)


def test_voting_moves_the_top_box_onto_the_ball():
    voting = Given("4-voting")
    ball = voting.scene.objects[0].box
    assert voting.says(f"an IoU of only {iou(voting.box(0.9), ball):.2f},")
    assert voting.says(f"fits at {iou(voting.box(0.84), ball):.2f}.")
    assert voting.says(f"match IoU of {voting.lesson.scoring.match_iou:.2f},")
    assert (voting.kept(), voting.errors()) == ([0.9], (1, 1))
    assert voting.says(f"“{METHODS['vote'].title}”")
    (moved,) = voting.outcome(method="vote").boxes
    boxes, scores = zip(*((found.box, found.score) for found in voting.scene.boxes), strict=True)
    assert moved == pytest.approx(np.average(boxes, axis=0, weights=scores))
    assert voting.says(f"rises to {iou(moved, ball):.2f},")
    assert voting.errors(method="vote") == (0, 0)
    assert voting.says("0.55 is enough") and voting.counts(nms_iou=0.5) == (1, 0, 0)


def test_the_ap_of_the_voting_lesson_agrees_with_its_precision():
    voting = Given("4-voting")
    for method, value in (("standard", 0), ("vote", 1)):
        outcome = voting.outcome(method=method)
        metrics = evaluate_outcome(voting.scene.dataset(), outcome, voting.lesson.scoring).metrics
        assert {metrics[name] for name in metrics if name.startswith(("AP", "prec"))} == {value}


def test_only_fast_nms_lets_a_removed_box_remove_another():
    chain = Given("5-chain")
    a, b, c = map(chain.box, (0.9, 0.8, 0.7))
    assert iou(a, b) == pytest.approx(iou(b, c))
    assert chain.says(
        f"each at an IoU of {iou(a, b):.2f}, but A overlaps C at only {iou(a, c):.2f}"
    )
    assert (chain.kept(), chain.errors()) == ([0.9, 0.7], (0, 0))
    assert chain.says(f"“{METHODS['fast'].title}”")
    assert chain.outcome(method="fast").by.tolist() == [-1, 0, 1]
    assert chain.errors(method="fast") == (0, 1)
    chain.change(0.8, score=0.95)
    assert (chain.kept(), chain.errors()) == ([0.95], (0, 1))


def test_only_cross_class_keeps_the_bicycle_and_removes_the_dog():
    classes = Given("6-classes")
    rider, bicycle, cat, dog = scores = [found.score for found in classes.scene.boxes]
    names = [classes.scene.classes[found.label] for found in classes.scene.boxes]
    assert names == ["person", "bicycle", "cat", "dog"]
    assert classes.says(f"IoU of {iou(classes.box(rider), classes.box(bicycle)):.2f}, and both")
    assert classes.says(f"IoU of {iou(classes.box(cat), classes.box(dog)):.2f}, and only one")
    assert classes.says(f"here {classes.lesson.settings.cross_iou:.2f}")
    assert (classes.kept(), classes.errors()) == (scores, (1, 0))
    assert classes.kept(classes="agnostic") == [rider, cat]
    assert classes.kept(classes="cross-class") == [rider, bicycle, cat]
    assert classes.errors(classes="cross-class") == (0, 0)
    assert classes.says("Yes, at 0.70") and classes.errors(classes="agnostic", iou=0.7) == (0, 0)


def test_ios_removes_what_lies_inside_a_box():
    nested = Given("7-nested")
    person, tie, fragment = map(nested.box, (0.9, 0.7, 0.55))
    assert nested.says(f"at an IoU of {iou(person, tie):.2f}.")
    assert nested.says(f"reaches only {iou(person, fragment):.2f},")
    assert (nested.kept(), nested.errors()) == ([0.9, 0.7, 0.55], (1, 0))
    assert nested.outcome(overlap="ios").overlap[1:].tolist() == [1, 1]
    assert (nested.kept(overlap="ios"), nested.errors(overlap="ios")) == ([0.9], (0, 1))
    assert nested.errors(overlap="ios", classes="per-class") == (0, 0)


def test_the_ranked_list_gives_the_textbook_aps():
    ranking = Given("10-average-precision")
    rows = ranking.rows()
    assert ranking.lesson.show == "ranking"
    assert len(ranking.scene.objects) == 5
    assert [row.is_tp for row in rows] == [1, 1, 0, 0, 0, 1, 1, 0, 0, 1]
    assert f"{rows[-1].ap_all_points:.4f} {rows[-1].ap_11_points:.4f}" == "0.7286 0.7532"
    assert ranking.says("all-point AP, 0.7286") and ranking.says("11-point AP, 0.7532")
    for protocol, ap in (("voc", 0.7286), ("voc07", 0.7532)):
        figures = nv.evaluate(ranking.scene.dataset(), ranking.lesson.settings, protocol=protocol)
        assert figures.metrics["AP"] == pytest.approx(ap, abs=5e-5)


def test_an_earlier_hit_raises_ap():
    ranking = Given("10-average-precision")
    ball = max((real.box for real in ranking.scene.objects), key=lambda b: iou(b, ranking.box(0.3)))
    x1, y1, x2, y2 = ranking.box(0.8)
    dragged = (ball[0], ball[1], ball[0] + x2 - x1, ball[1] + y2 - y1)
    ranking.change(0.8, box=dragged)
    rows = ranking.rows()
    assert sum(row.is_tp for row in rows) == 5
    assert ranking.says(f"rises to {ranking.ap(FIFTHS):.4f}")
    assert ranking.filled()[0].endswith(f"= {ranking.ap(FIFTHS):.4f}")


def test_the_shaded_area_and_the_rings_add_up_to_the_aps():
    ranking = Given("10-average-precision")
    drawing, tenths = ranking.drawing(), [k / 10 for k in range(11)]
    assert drawing.bars.mean() == pytest.approx(ranking.ap(FIFTHS))
    assert drawing.marks.mean() == pytest.approx(ranking.ap(tenths))
    assert ranking.filled() == [
        "(2 × 1 + 2 × 0.571 + 0.5) / 5 = 0.7286",
        "(5 × 1 + 4 × 0.571 + 2 × 0.5) / 11 = 0.7532",
    ]
    last = replace(ranking.scene.boxes[0], box=(0, 0, 9, 9), score=0.26)
    ranking.scene = replace(ranking.scene, boxes=(*ranking.scene.boxes, last))
    assert ranking.says(f"it stays {ranking.ap(FIFTHS):.4f}")


def test_a_higher_score_trades_recall_for_precision():
    lesson = Given("8-counts")
    (tp, fp, fn), (tp2, fp2, fn2) = lesson.counts(), lesson.counts(score=0.5)
    assert lesson.says(f"{tp + fp} boxes for {tp + fn} cats give {tp} TPs, {fp} FPs and {fn} FN")
    precision, recall = tp / (tp + fp), tp / (tp + fn)
    assert lesson.says(f"Precision rises from {precision:.2f} to {tp2 / (tp2 + fp2):.2f}")
    assert lesson.says(f"recall falls from {recall:.2f} to {tp2 / (tp2 + fn2):.2f}")
    values = precision, recall, 2 * precision * recall / (precision + recall), tp / (tp + fp + fn)
    assert [filled[-5:] for filled in lesson.filled()] == [f"{value:.3f}" for value in values]
    assert lesson.filled(score=0.99)[0] == "0 / (0 + 0) = undefined"
    across, down = (sum(side - start for start in range(side)) for side in lesson.scene.size)
    assert lesson.drawing().possible_boxes == across * down
    assert lesson.says(f"{across * down / 1e9:.0f} billion")
    assert lesson.says(f"accuracy would be {1 - (fp + fn) / (across * down):.3f}")


def confusions(scene):
    """No box of this lesson touches two objects, so each takes the one that it fits."""
    matrix, free = np.zeros((4, 4), int), list(scene.objects)
    for det in scene.boxes:
        gt = next((gt for gt in free if iou(gt.box, det.box) >= 0.5), None)
        matrix[gt.label if gt else 3, det.label] += 1
        free = [other for other in free if other is not gt]
    for gt in free:
        matrix[gt.label, 3] += 1
    return matrix


def test_a_cat_found_as_a_dog_is_two_errors():
    lesson, (cat, dog, ball) = Given("9-confusion"), range(3)
    matrix = confusions(lesson.scene)
    assert np.array_equal(lesson.drawing().matrix, matrix)
    assert matrix[cat, dog] == 1 and lesson.says(f"one of {matrix[cat].sum()} cats")
    assert lesson.says(f"recall falls to {matrix[cat, cat] / matrix[cat].sum():.2f}")
    assert lesson.says(f"precision falls to {matrix[dog, dog] / matrix[:, dog].sum():.2f}")
    assert lesson.filled() == ["2 / (2 + 0 + 0 + 0) = 1.000", "2 / (2 + 1 + 0 + 0) = 0.667"]
    assert matrix[ball].sum() == matrix[:, ball].sum() == 2 * matrix[ball, ball]
    lesson.change(0.5, box=lesson.scene.objects[-1].box)
    matrix = confusions(lesson.scene)
    assert matrix[3].sum() + matrix[:, 3].sum() == 0 and matrix[ball, ball] == 2
    assert lesson.says("from 0.50 to 1.00")


def test_map_is_the_mean_of_ten_aps():
    lesson, levels = Given("11-map"), np.linspace(0, 1, 101)

    def aps():
        return [lesson.ap(levels, match_iou=k / 100) for k in range(50, 100, 5)]

    placed = zip(lesson.scene.boxes, lesson.scene.objects, strict=True)
    fits = [iou(det.box, gt.box) for det, gt in placed]
    assert lesson.says("IoUs of {:.2f}, {:.2f}, {:.2f} and {:.2f}.".format(*fits))
    assert lesson.says(f"AP is {aps()[0]:.3f}") and lesson.says(f"classes: {np.mean(aps()):.3f}")
    assert lesson.drawing().aps == pytest.approx(aps())
    lesson.change(0.9, box=lesson.scene.objects[0].box)
    assert lesson.says(f"mAP rises to {np.mean(aps()):.3f}")


def test_the_ten_curves_of_several_classes_give_the_evaluations_map():
    lesson = Given("11-map")
    lesson.scene = Given("9-confusion").scene
    expected = nv.evaluate(lesson.scene.dataset(), lesson.lesson.settings).metrics["AP"]
    assert lesson.drawing().aps.mean() == pytest.approx(expected)


def test_each_cell_of_the_heat_map_and_each_corner_is_as_the_text_says():
    lesson, f1 = Given("12-thresholds"), {}
    for (score, nms_iou), run in lesson.drawing().runs.items():
        tp, fp, fn = lesson.counts(score=score, nms_iou=nms_iou)
        assert run.counts == (tp, fp, fn)
        f1[score, nms_iou] = 2 * tp / (2 * tp + fp + fn)
    begin = lesson.lesson.settings.score, lesson.lesson.settings.iou
    assert lesson.says(f"F1 is {f1[begin]:.2f} where you begin, and {f1[0.5, 0.5]:.2f} at")
    corners = {lesson.counts(score=s, nms_iou=i) for s in (0.1, 0.9) for i in (0.1, 0.9)}
    assert len(f1) == 25 and len(corners) == 4


def least_cost(costs):
    rows, columns = range(len(costs)), range(len(costs[0]))
    return min(
        (sum(costs[r][way[r]] for r in rows), way) for way in permutations(columns, len(rows))
    )


def test_one_to_one_matching_keeps_the_neighbour():
    lesson = Given("13-nms-free")

    def matching():
        boxes, objects = lesson.scene.boxes, lesson.scene.objects
        return least_cost([[2 - b.score - iou(b.box, gt.box) for b in boxes] for gt in objects])

    (total, way), drawing = matching(), lesson.drawing()
    assert drawing.matched == [*enumerate(way)] and lesson.filled()[0].endswith(f"= {total:.2f}")
    assert [run.caption for run in drawing.sides.values()] == [
        "TP {}, FP {}, FN {}".format(*lesson.counts(nms_iou=0.5)),
        "TP 3, FP 0, FN 0",
    ]
    assert lesson.says(f"now has {lesson.counts()[1]} FPs")
    trained = Given("13-nms-free")
    trained.scene = replace(trained.scene, boxes=tuple(trained.scene.boxes[k] for k in way))
    assert trained.counts(nms_iou=0.5) == (2, 0, 1) and lesson.says("one of the 3 people")
    lesson.change(0.95, box=(600, 0, 780, 380))
    assert 0 in way and 0 not in matching()[1]
    assert lesson.drawing().matched == [*enumerate(matching()[1])]


def test_the_hungarian_method_finds_what_trying_every_matching_does():
    random, lesson = np.random.default_rng(0), Given("13-nms-free")
    for _ in range(200):
        objects, boxes = (
            [(x, 0, x + 5, 5) for x in random.integers(0, 8, count).tolist()]
            for count in random.integers(1, 6, 2)
        )
        scores = sorted(
            random.choice([0.25, 0.5, 0.75], len(boxes)).tolist(), reverse=True
        )  # with ties
        found = tuple(map(SceneBox, boxes, scores))
        lesson.scene = Scene(boxes=found, objects=tuple(map(SceneObject, objects)))
        costs = np.array([[2 - det.score - iou(det.box, gt) for det in found] for gt in objects])
        matched = lesson.drawing().matched
        assert all(len(set(side)) == min(costs.shape) for side in zip(*matched, strict=True))
        best, _ = least_cost(costs if len(costs) <= len(costs.T) else costs.T)
        assert sum(costs[cell] for cell in matched) == pytest.approx(best)


def comparisons(count, score=-1, cap=None):
    """Run the textbook's greedy loop on the lesson's generated boxes, and count its IoUs."""
    boxes, scores = detectors.generated_boxes(count)
    left, total = boxes[[k for k in np.argsort(-scores) if scores[k] > score][:cap]], 0
    while len(left):
        pick, left = left[0], left[1:]
        total += len(left)
        sides = np.minimum(pick[2:], left[:, 2:]) - np.maximum(pick[:2], left[:, :2])
        both = sides.clip(min=0).prod(axis=1)
        left = left[both / (area(pick) + (left[:, 2:] - left[:, :2]).prod(axis=1) - both) <= 0.5]
    return total


def test_the_comparisons_are_those_of_the_textbook_loop():
    lesson = Given("14-cost")
    measured = lesson.drawing().measured
    for count in (300, 1000, 3000):
        expected = (
            comparisons(count),
            comparisons(count, 0.25),
            comparisons(count, cap=detectors.CAP),
        )
        assert measured[count][:3] == expected
        assert 0 < measured[count].spatial_index < measured[count].plain
    assert lesson.says("a hundred times") and 80 < comparisons(3000) / comparisons(300) < 120
    before, after = (comparisons(8400, score) / 1e6 for score in (0.25, 0))
    assert lesson.says(f"8,400 boxes grows from {before:.1f} to {after:.1f} million")
    network, nms, fps = map(float, re.findall(r"[\d.]+", lesson.filled()[0])[1:])
    assert nms > 0 and fps == pytest.approx(1000 / (network + nms), abs=0.6)


def test_ios_and_merging_mend_a_seam():
    lesson = Given("15-tiles")
    scene, whole, part = lesson.scene, lesson.box(0.9), lesson.box(0.6)
    for det in scene.boxes:
        (seen,) = (gt.box for gt in scene.objects if gt.label == det.label)
        assert area(det.box) == shared(det.box, seen) == shared(seen, scene.tiles[det.tile])
    assert lesson.says(f"IoU of {iou(whole, part):.2f},")
    assert lesson.says(f"IoS is {shared(whole, part) / area(part):.2f}.")
    assert [filled[-4:] for filled in lesson.filled()] == ["0.42", "1.00"]
    assert (lesson.counts(nms_iou=0.5), lesson.errors(overlap="ios")) == ((2, 2, 0), (0, 0))
    merged = lesson.outcome(overlap="ios", method="merge").boxes
    assert merged.tolist() == [list(gt.box) for gt in scene.objects]
    (left, right), bicycle = scene.tiles, scene.objects[1].box
    assert lesson.says(
        f"by {left[2] - right[0]:g} pixels, and the bicycle is {bicycle[2] - bicycle[0]:g}"
    )


def test_nms_on_hulls_loses_the_ships_that_rotated_nms_keeps():
    lesson = Given("16-rotated")

    def ship(det):
        return affinity.rotate(shapely.box(*det.box), det.angle)

    def polygon_iou(a, b):
        return a.intersection(b).area / a.union(b).area

    def greedy(shape):
        kept = []
        for det in sorted(lesson.scene.boxes, key=lambda det: -det.score):
            if all(polygon_iou(shape(det), shape(other)) <= 0.5 for other in kept):
                kept.append(det)
        return [det.score for det in kept]

    first, second = map(ship, lesson.scene.boxes[:2])
    of_hulls, of_ships = iou(first.bounds, second.bounds), polygon_iou(first, second)
    assert lesson.says(f"hulls overlap at an IoU of {of_hulls:.2f}")
    assert lesson.says(f"boxes overlap at {of_ships:.2f}.")
    assert [float(filled.split()[-1]) for filled in lesson.filled()] == [
        round(of_hulls, 2),
        round(of_ships, 2),
    ]
    assert lesson.says(f"fills {first.area / first.envelope.area:.0%} of")
    assert lesson.kept() == greedy(lambda det: ship(det).envelope)
    assert lesson.kept(overlap="iou") == greedy(ship)
    assert lesson.errors() == (0, 2) and lesson.says(f"2 of the {len(lesson.scene.objects)} ships")
    assert lesson.errors(overlap="iou") == (0, 0)
    assert [run.caption for run in lesson.drawing().sides.values()] == [
        "TP 3, FP 0, FN 2",
        "TP 5, FP 0, FN 0",
    ]


def test_angles_tiles_and_the_selection_are_saved(tmp_path):
    for name in ("15-tiles", "16-rotated"):
        save_lesson(tmp_path / "copy.json", lesson := Given(name).lesson)
        assert open_lesson(tmp_path / "copy.json") == lesson
    save_lesson(tmp_path / "copy.json", replace(lesson, scene=replace(lesson.scene, boxes=())))
    assert open_lesson(tmp_path / "copy.json").select is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"select": 4}, "select: there is no box at position 4"),
        ({"tiles": [[0, 0, 9, 9]]}, r"boxes\[1\]: there is no tile at position 1"),
        ({"tiles": []}, 'needs "tiles"'),
        ({"show": "map", "objects": []}, 'map needs "objects"'),
    ],
)
def test_a_drawing_that_lacks_its_parts_is_refused(tmp_path, change, message):
    body = json.loads((resource("lessons") / "15-tiles.json").read_text("utf-8"))
    (tmp_path / "bad.json").write_text(json.dumps(body | change))
    with pytest.raises(nv.InputError, match=message):
        open_lesson(tmp_path / "bad.json")
