"""Every claim of every lesson: the figure is computed, and must be the one that the text gives."""

import json
import math
import re
import textwrap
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
from nmsviewer.lessons.overlap import CODE
from nmsviewer.model.scene import Scene, SceneBox, SceneObject
from nmsviewer.suppression import suppress_dataset
from tests.evaluation.scenes import evaluate_outcome

FIFTHS = (0.2, 0.4, 0.6, 0.8, 1)


class Given:
    """A lesson being given. Boxes go by their scores, as they do in its text."""

    def __init__(self, name):
        self.lesson = open_lesson(resource("lessons") / f"{name}.json")
        self.scene = replace(self.lesson.scene, scored=True)
        self.move = self.lesson.move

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
        return any(words in text for text in (lesson.text, lesson.question, lesson.answer))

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
    assert titles[1] == "IoU and NMS" and titles[9] == "From a ranked list to AP"
    assert len(set(titles)) == len(titles)
    assert {lesson.show for lesson in lessons()} == {*DRAWINGS}


def test_no_term_comes_before_the_lesson_that_defines_it():
    defined_in = {"IoU": 2, "NMS": 2, "FLOP": 7, "TP": 8, "FP": 8, "FN": 8, "match IoU": 8}
    defined_in |= {"recall": 8, "precision": 8, "F1": 8, "AP": 10, "mAP": 11, "IoS": 15}
    for number, lesson in enumerate(lessons(), 1):
        words = " ".join((lesson.title, lesson.text, lesson.question, lesson.answer))
        used = {term for term in defined_in if re.search(rf"\b{term}s?\b", words)}
        assert {term for term in used if defined_in[term] > number} == set(), lesson.title
        assert (lesson.scene.dataset().truth is None) == (number < 8)  # or the canvas says FP


def test_a_score_threshold_leaves_several_anchors_on_the_dog():
    anchors = Given("1-anchors")
    assert anchors.says(f"makes {len(anchors.kept())} candidate")
    assert anchors.says(f"No, {len(anchors.kept(**anchors.move))} are left")
    assert anchors.filled()[0] == "40 × 3 = 120"
    assert anchors.filled()[1].endswith(f"= {3 * sum((640 // s) ** 2 for s in (8, 16, 32)):,}")


def test_the_code_on_show_is_right_and_falls_into_each_trap():
    def function(old="", new=""):
        body = textwrap.indent("\n".join(line for line, *_ in CODE).replace(old, new), "    ")
        exec(f"def f(boxes, scores, nms_iou):\n{body}\n    return keep", names := {"np": np})
        return names["f"]

    assert nv.check(function()).ok
    assert nv.check(function("inds + 1", "inds")).mistake == "lost_plus_one"
    lesson, unclamped = Given("3-numpy"), function("np.maximum(0, ", "(")
    boxes = np.array([*map(lesson.box, (0.9, 0.8, 0.7))])
    assert unclamped(boxes, np.array([0.9, 0.8, 0.7]), 0.5) == [0] and lesson.kept() == [0.9, 0.7]
    across, down = (float(text.split()[-1].replace("−", "-")) for text in lesson.filled()[:2])
    false = across * down
    assert lesson.says(
        f"{false:,.0f}, and the IoU comes out as {false / (2 * area(boxes[0]) - false):.2f}"
    )


def test_greedy_nms_leaves_two_of_six_until_the_iou_is_raised():
    greedy = Given("2-greedy")
    assert greedy.says(f"at an IoU of {iou(greedy.box(0.78), greedy.box(0.92)):.2f}, which")
    assert (greedy.kept(), greedy.errors()) == ([0.92, 0.88], (0, 0))
    assert greedy.says(f"all {len(greedy.kept(**greedy.move))} are kept")
    a, b = greedy.box(0.78), greedy.box(0.92)
    union = area(a) + area(b) - shared(a, b)
    assert greedy.filled() == [f"{shared(a, b):,.0f} / {union:,.0f} = 0.65 > 0.50"]


def test_soft_nms_keeps_the_person_that_standard_nms_loses():
    crowd = Given("4-crowd")
    assert iou(crowd.box(0.9), crowd.box(0.85)) == pytest.approx(0.65)
    assert crowd.says("at an IoU of 0.65")
    assert (crowd.kept(), crowd.errors()) == ([0.9], (0, 1))
    assert crowd.says(f"falls to {crowd.outcome(**crowd.move).scores[1]:.2f}.")
    assert crowd.errors(method="soft-gaussian") == (0, 0)
    factor = math.exp(-(0.65**2) / 0.5)
    assert crowd.filled(method="soft-gaussian")[-1] == f"0.85 × {factor:.2f} = {0.85 * factor:.2f}"
    assert crowd.filled()[-1] == "0.85 × 0.00 = 0.00"
    assert crowd.says(f"{Given('2-greedy').errors(**crowd.move)[0]} of them would stay")


def test_the_decay_is_drawn_under_a_score_threshold_that_soft_nms_refuses():
    pair = Given("4-crowd").drawing(score=-1).pair
    overlaps = np.linspace(0, 1, len(pair.curves["standard"]))
    assert pair.curves["standard"] == pytest.approx(1.0 * (overlaps <= 0.5))
    assert pair.curves["soft-linear"] == pytest.approx(1 - overlaps * (overlaps > 0.5), abs=1e-6)
    assert pair.curves["soft-gaussian"] == pytest.approx(np.exp(-(overlaps**2) / 0.5), abs=1e-6)


def test_diou_tells_centres_together_from_centres_apart():
    centres = Given("5-diou")
    left, right = (centres.box(0.9), centres.box(0.7)), (centres.box(0.85), centres.box(0.75))
    assert left[0][2] < right[0][0]
    assert iou(*left) == pytest.approx(iou(*right)) == pytest.approx(diou(*left))
    assert centres.says(f"an IoU of {iou(*left):.2f},") and centres.says(f"to {diou(*right):.2f}.")
    assert (centres.kept(), centres.errors()) == ([0.9, 0.85], (0, 1))
    assert centres.kept(**centres.move) == [0.9, 0.85, 0.75]
    assert centres.filled(**centres.move)[-1].endswith(f"= {diou(*right):.2f} ≤ 0.50")


def test_only_cross_class_keeps_the_bicycle_and_removes_the_dog():
    classes = Given("6-classes")
    rider, bicycle, cat, dog = scores = [found.score for found in classes.scene.boxes]
    names = [classes.scene.classes[found.label] for found in classes.scene.boxes]
    assert names == ["person", "bicycle", "cat", "dog"]
    assert classes.says(f"IoU of {iou(classes.box(rider), classes.box(bicycle)):.2f}.")
    assert classes.says(f"IoU of {iou(classes.box(cat), classes.box(dog)):.2f}.")
    assert classes.says(f"here {classes.lesson.settings.cross_iou:.2f}")
    assert classes.kept(classes="per-class") == scores
    assert classes.kept() == [rider, cat] and classes.filled()[0].endswith("0.56 > 0.50")
    assert classes.filled(**classes.move)[0].endswith("0.56 ≤ 0.70")
    assert classes.kept(classes="cross-class") == [rider, bicycle, cat]
    assert classes.errors(classes="cross-class") == (0, 0)


def test_the_ranked_list_gives_the_textbook_aps():
    ranking = Given("10-average-precision")
    rows = ranking.rows()
    assert ranking.lesson.show == "ranking"
    assert len(ranking.scene.objects) == 5
    assert [row.is_tp for row in rows] == [1, 1, 0, 0, 0, 1, 1, 0, 0, 1]
    assert f"{rows[-1].ap_all_points:.4f} {rows[-1].ap_11_points:.4f}" == "0.7286 0.7532"
    assert ranking.says("(AP), 0.7286") and ranking.says("11-point AP, 0.7532")
    for protocol, ap in (("voc", 0.7286), ("voc07", 0.7532)):
        figures = nv.evaluate(ranking.scene.dataset(), ranking.lesson.settings, protocol=protocol)
        assert figures.metrics["AP"] == pytest.approx(ap, abs=5e-5)


def test_the_shaded_area_and_the_rings_add_up_to_the_aps():
    ranking = Given("10-average-precision")
    drawing, tenths = ranking.drawing(), [k / 10 for k in range(11)]
    assert drawing.bars.mean() == pytest.approx(ranking.ap(FIFTHS))
    assert drawing.marks.mean() == pytest.approx(ranking.ap(tenths))
    assert ranking.filled() == [
        "(2 × 1 + 2 × 0.571 + 0.5) / 5 = 0.7286",
        "(5 × 1 + 4 × 0.571 + 2 × 0.5) / 11 = 0.7532",
    ]
    assert ranking.hits(**ranking.move) == [*ranking.hits(), False]
    assert ranking.says(f"it stays {ranking.filled(**ranking.move)[0][-6:]}")


def test_a_rare_class_counts_as_much_as_a_common_one():
    lesson = Given("11-mean")
    assert lesson.filled() == ["(1.00 + 1.00) / 2 = 1.00"]
    settings = replace(lesson.lesson.settings, **lesson.move)
    metrics = nv.evaluate(lesson.scene.dataset(), settings, protocol="voc", ap_over="kept").metrics
    assert lesson.says("To {AP:.2f}, though recall is still {recall:.2f}".format(**metrics))
    assert lesson.filled(**lesson.move) == ["(1.00 + 0.00) / 2 = 0.50"]


def test_a_higher_score_trades_recall_for_precision():
    lesson = Given("8-counts")
    (tp, fp, fn), (tp2, fp2, fn2) = lesson.counts(), lesson.counts(**lesson.move)
    precision, recall = tp / (tp + fp), tp / (tp + fn)
    assert lesson.says(f"Precision rises from {precision:.2f} to {tp2 / (tp2 + fp2):.2f}")
    assert lesson.says(f"recall falls from {recall:.2f} to {tp2 / (tp2 + fn2):.2f}")
    values = precision, recall, 2 * precision * recall / (precision + recall), tp / (tp + fp + fn)
    assert [filled[-5:] for filled in lesson.filled()] == [f"{value:.3f}" for value in values]
    assert lesson.filled(score=0.99)[0] == "0 / (0 + 0) = undefined"
    across, down = (sum(side - start for start in range(side)) for side in lesson.scene.size)
    assert lesson.drawing().possible_boxes == across * down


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
    assert lesson.filled() == ["2 / (2 + 0 + 0 + 0) = 1.000", "2 / (2 + 1 + 0 + 0) = 0.667"]
    assert matrix[ball].sum() == matrix[:, ball].sum() == 2 * matrix[ball, ball]
    moved = lesson.drawing(**lesson.move).matrix
    assert moved[cat].tolist() == [2, 0, 0, 1] and lesson.says("recall stays 0.67")
    assert moved[dog, dog] == moved[:, dog].sum() and lesson.says("FP leaves the dog column")


def test_map_is_the_mean_of_ten_aps():
    lesson, levels = Given("12-coco"), np.linspace(0, 1, 101)

    def aps():
        return [lesson.ap(levels, match_iou=k / 100) for k in range(50, 100, 5)]

    placed = zip(lesson.scene.boxes, lesson.scene.objects, strict=True)
    fits = [iou(det.box, gt.box) for det, gt in placed]
    assert lesson.says("IoUs of {:.2f}, {:.2f}, {:.2f} and {:.2f}.".format(*fits))
    assert lesson.says(f"AP is {aps()[0]:.3f}") and lesson.says(f"classes: {np.mean(aps()):.3f}")
    assert lesson.drawing().aps == pytest.approx(aps())
    assert lesson.says(f"{lesson.counts(**lesson.move)[0]} are. Each")


def test_the_ten_curves_of_several_classes_give_the_evaluations_map():
    lesson = Given("12-coco")
    lesson.scene = Given("9-confusion").scene
    expected = nv.evaluate(lesson.scene.dataset(), lesson.lesson.settings).metrics["AP"]
    assert lesson.drawing().aps.mean() == pytest.approx(expected)


def test_each_cell_of_the_heat_map_and_each_corner_is_as_the_text_says():
    lesson, f1 = Given("13-thresholds"), {}
    for (score, nms_iou), run in lesson.drawing().runs.items():
        tp, fp, fn = lesson.counts(score=score, nms_iou=nms_iou)
        assert run.counts == (tp, fp, fn)
        f1[score, nms_iou] = 2 * tp / (2 * tp + fp + fn)
    assert lesson.says(f"flattering {f1[lesson.move['score'], lesson.move['iou']]:.2f}")
    corners = {lesson.counts(score=s, nms_iou=i) for s in (0.1, 0.9) for i in (0.1, 0.9)}
    assert len(f1) == 25 and len(corners) == 4


def least_cost(costs):
    rows, columns = range(len(costs)), range(len(costs[0]))
    return min(
        (sum(costs[r][way[r]] for r in rows), way) for way in permutations(columns, len(rows))
    )


def test_one_to_one_matching_keeps_the_neighbour():
    lesson = Given("14-nms-free")

    def matching():
        boxes, objects = lesson.scene.boxes, lesson.scene.objects
        return least_cost([[2 - b.score - iou(b.box, gt.box) for b in boxes] for gt in objects])

    (total, way), drawing = matching(), lesson.drawing()
    assert drawing.matched == [*enumerate(way)] and lesson.filled()[0].endswith(f"= {total:.2f}")
    assert [run.caption for run in drawing.sides.values()] == [
        "TP {}, FP {}, FN {}".format(*lesson.counts(nms_iou=0.5)),
        "TP 3, FP 0, FN 0",
    ]
    assert lesson.says(f"with {lesson.errors(**lesson.move)[0]} FPs")
    assert lesson.counts(nms_iou=0.5)[2] == 1 and lesson.says("one of these 3 people")
    lesson.change(0.95, box=(600, 0, 780, 380))
    assert 0 in way and 0 not in matching()[1]
    assert lesson.drawing().matched == [*enumerate(matching()[1])]


def test_the_hungarian_method_finds_what_trying_every_matching_does():
    random, lesson = np.random.default_rng(0), Given("14-nms-free")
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
    lesson = Given("7-cost")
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
    assert lesson.says(f"IoUs grow from {before:.1f} to {after:.1f} million")
    assert lesson.filled()[0].startswith(f"13 × {comparisons(8400, 0.25):,} =")


def test_ios_and_merging_mend_a_seam():
    lesson = Given("15-tiles")
    scene, parts = lesson.scene, (lesson.box(0.7), lesson.box(0.8))
    for det in scene.boxes:
        (seen,) = (gt.box for gt in scene.objects if gt.label == det.label)
        assert area(det.box) == shared(det.box, seen) == shared(seen, scene.tiles[det.tile])
    assert lesson.says(f"IoU of {iou(*parts):.2f},")
    assert [filled[-4:] for filled in lesson.filled()] == ["0.39", "0.57"]
    assert (lesson.counts(nms_iou=0.5), lesson.errors(overlap="ios")) == ((2, 2, 0), (0, 0))
    merged = lesson.outcome(**lesson.move).boxes
    assert merged.tolist() == [list(gt.box) for gt in scene.objects]
    assert lesson.says(f"overlap at {shared(*parts) / min(map(area, parts)):.2f},")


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
    assert lesson.says(f"hulls have an IoU of {of_hulls:.2f}")
    assert lesson.says(f"IoU is only {of_ships:.2f}.")
    assert [float(filled.split()[-1]) for filled in lesson.filled()] == [
        round(of_hulls, 2),
        round(of_ships, 2),
    ]
    assert lesson.says(f"fills only {first.area / first.envelope.area:.0%} of")
    assert lesson.kept() == greedy(lambda det: ship(det).envelope)
    assert lesson.kept(overlap="iou") == greedy(ship)
    assert lesson.errors() == (0, 2) and lesson.says(f"2 of the {len(lesson.scene.objects)} ships")
    assert lesson.errors(overlap="iou") == (0, 0)
    assert [run.caption for run in lesson.drawing().sides.values()] == [
        "TP 3, FP 0, FN 2",
        "TP 5, FP 0, FN 0",
    ]


def test_angles_tiles_and_the_selection_are_saved(tmp_path):
    for name in ("2-greedy", "15-tiles", "16-rotated"):
        save_lesson(tmp_path / "copy.json", lesson := Given(name).lesson)
        assert open_lesson(tmp_path / "copy.json") == lesson
    save_lesson(tmp_path / "copy.json", replace(lesson, scene=replace(lesson.scene, boxes=())))
    assert open_lesson(tmp_path / "copy.json").select is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"select": 4}, "select: there is no box at position 4"),
        ({"tiles": [[0, 0, 9, 9]]}, r"boxes\[1\]: there is no tile at position 1"),
        ({"move": {"iou": 7}}, "move: iou must be between 0 and 1"),
        ({"move": {"zoom": 1}}, "move: each is one of"),
        ({"tiles": []}, 'needs "tiles"'),
        ({"show": "map", "objects": []}, 'map needs "objects"'),
    ],
)
def test_a_drawing_that_lacks_its_parts_is_refused(tmp_path, change, message):
    body = json.loads((resource("lessons") / "15-tiles.json").read_text("utf-8"))
    (tmp_path / "bad.json").write_text(json.dumps(body | change))
    with pytest.raises(nv.InputError, match=message):
        open_lesson(tmp_path / "bad.json")


def test_a_lesson_is_not_loaded_as_data():
    with pytest.raises(nv.InputError, match="opens in the window"):
        nv.load(resource("lessons") / "4-crowd.json")


def test_no_question_points_back_to_the_text_that_it_replaces():
    assert not [one.title for one in lessons() if one.question.startswith(("That", "This", "It "))]
