import operator
import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from nmsviewer.evaluation import Run
from nmsviewer.model import CLASS_MODES, METHODS, PROTOCOLS, Scoring, Settings
from nmsviewer.present.explain_box import explain_box
from nmsviewer.present.explain_errors import explain_match, explain_miss
from nmsviewer.suppression import suppress_dataset
from tests.diagnosis.misses import (
    AWAY,
    BESIDE,
    HERE,
    MISSES,
    awkward_dataset,
    awkward_settings,
    harder,
    people,
)

PAIR = [[*HERE, 0.9, 0], [*BESIDE, 0.85, 0]]
WITH_DOG = [[*HERE, 0.9, 1], [*BESIDE, 0.85, 0]]
CHAIN = [[0, 0, 100, 100, 0.9, 0], [25, 0, 125, 100, 0.8, 0], [50, 0, 150, 100, 0.7, 0]]


def said(rows, candidate, **settings):
    image, settings = people(rows, []), Settings(**settings)
    return explain_box(image, settings, suppress_dataset(image, settings), candidate)


def test_a_suppressed_box_and_its_suppressor():
    assert said(PAIR, 1) == "person 0.85 was suppressed by person 0.90: IoU 0.65 > 0.50."
    assert said(PAIR, 0) == "person 0.90 was kept, and suppressed 1 box."


@pytest.mark.parametrize(
    ("rows", "candidate", "settings", "words"),
    [
        ([[*HERE, 0.9, 0], [0, 0, 100, 60, 0.8, 0]], 1, {"iou": 0.6}, "IoU 0.60000002 > 0.60."),
        (PAIR, 1, {"overlap": "ios"}, "IoS 1.00 > 0.50."),
        (PAIR, 1, {"method": "diou"}, "DIoU 0.63 > 0.50. That is their IoU, 0.65, less"),
        (PAIR, 1, {"class_iou": {3: 0.625}}, "0.65 > 0.625 (the threshold for person)"),
        (WITH_DOG, 1, {"classes": "agnostic", "class_iou": {7: 0.9}}, "> 0.50. In agnostic mode"),
        (
            WITH_DOG,
            1,
            {"classes": "cross-class", "cross_iou": 0.6},
            "> 0.60 (the threshold between",
        ),
        (
            WITH_DOG,
            1,
            {"classes": "cross-class", "groups": [[3, 7]]},
            "> 0.50. Their classes are in",
        ),
        (CHAIN, 2, {"method": "fast"}, "by person 0.80: IoU 0.60 > 0.50. That box was suppressed"),
        (PAIR, 1, {"score": 0.85}, "scored too low: 0.85 ≤ 0.85."),
        (PAIR, 1, {"class_score": {3: 0.88}}, "0.85 ≤ 0.88 (the threshold for person)"),
        (
            [[*HERE, 0.9, 1], [*HERE, 0.8, 0]],
            1,
            {"best_class": True},
            "the same box is also dog 0.90",
        ),
        ([[*AWAY, 0.95, 1], *PAIR], 2, {"top_k": 1, "class_score": {7: 1}}, "ranks 2 by score"),
        (PAIR, 1, {"method": "none", "max_det": 1}, "the cap after NMS is 1."),
        (PAIR, 1, {"method": "none"}, "person 0.85 was kept."),
        (PAIR, 1, {"method": "vote"}, "fused into person 0.90: IoU 0.65 > 0.50."),
        (
            PAIR,
            0,
            {"method": "vote"},
            "absorbed 1 box. That moved its edges by up to 17.00 pixels.",
        ),
        (PAIR, 0, {"method": "wbf"}, "Its score is now their mean, 0.88."),
        (
            [[*HERE, 0.9, 1], [*BESIDE, 0.3, 0]],
            0,
            {"method": "wbf", "classes": "agnostic", "class_score": {7: 0.7}},
            "their mean score is too low: 0.60 ≤ 0.70",
        ),
        (PAIR, 0, {"method": "soft-linear"}, "main cause of decay for 1 box, and removed 0."),
        (PAIR, 1, {"method": "soft-linear", "score": 0.3}, "decayed away: 0.298 ≤ 0.30."),
        (PAIR, 1, {"method": "soft-linear"}, "IoU 0.65 > 0.50: 0.85 × (1 − 0.65) ≈ 0.30."),
        (CHAIN, 1, {"method": "matrix"}, "0.80 × exp(−(0.60² − 0.00²) / 0.50) ≈ 0.39."),
        (
            [*CHAIN[:2], [35, 0, 135, 100, 0.7, 0]],
            2,
            {"method": "matrix"},
            "person 0.80, at IoU 0.82: 0.70 × exp(−(0.82² − 0.60²) / 0.50) ≈ 0.38.",
        ),
    ],
)
def test_each_fate_names_its_rule(rows, candidate, settings, words):
    assert words in said(rows, candidate, **settings)


def test_each_decay_has_a_line():
    assert said(CHAIN, 1, method="soft-gaussian", score=0.1).splitlines() == [
        "person 0.80 was kept at 0.19 > 0.10.",
        "person 0.90, at IoU 0.60: 0.80 × exp(−0.60² / 0.50) ≈ 0.39.",
        "person 0.70, at IoU 0.60: 0.39 × exp(−0.60² / 0.50) ≈ 0.19.",
    ]


def test_a_long_run_of_decays_ends_in_a_summary():
    small = [[10 * k, 0, 10 * k + 9, 100, 0.9, 0] for k in range(40)]
    lines = said([*small, [0, 0, 400, 100, 0.8, 0]], 40, method="soft-gaussian").splitlines()
    assert len(lines) == 32
    assert lines[-1].startswith("… and 10 more decays")


MISS_WORDS = {
    "taken": "person 0.90 fits it (match IoU 0.65 ≥ 0.50), but counts for a neighbour, which it "
    "overlaps by 1.00.",
    "neighbour's spare": "person 0.80 fits it (match IoU 0.55 ≥ 0.50), but belongs to a neighbour, "
    "which it overlaps by 0.82.",
    "behind a neighbour": "person 0.80 was suppressed by person 0.90",
    "off frame": "This person runs off the frame. person 0.83 is kept on it, but is an FP (match "
    "IoU 0.39 < 0.50). Once both are clipped to the image, they fit (match IoU 0.97 ≥ 0.50).",
    "badly placed": "person 0.90 is kept on it, but is an FP (match IoU 0.49 < 0.50)",
    "top_k": "lost to a cap",
    "max_det": "lost to a cap",
    "neighbour": "This person was lost to NMS. A candidate fits it (match IoU 0.70 ≥ 0.50), but "
    "person 0.85 was suppressed by person 0.90: IoU 0.65 > 0.50. "
    "The culprit belongs to a neighbour.",
    "decayed": "decayed away: 0.37 ≤ 0.40",
    "fused": "fused into person 0.90",
    "same object": "worse-placed box of the same object (match IoU 0.39 < 0.50)",
    "moved": "Now it no longer fits (match IoU 0.40 < 0.50)",
    "other class": "is of another class",
    "cross-class": "is of another class",
    "grouped": "is of another class",
    "low score": "person 0.20 scored too low: 0.20 ≤ 0.25",
    "too faint": "scores too low, and a score threshold as low as 0.05 does not find it",
    "faint, behind a neighbour": "scores too low, and person 0.90 would suppress it",
    "wrong class": "dog 0.90 fits it (match IoU 1.00 ≥ 0.50). No candidate of its own class does.",
    "best class": "So does person 0.80, but only the best class",
    "no candidate": "The nearest is person 0.20 (match IoU 0.49 < 0.50)",
}


@pytest.mark.parametrize("scene", MISSES)
def test_each_miss_is_put_in_words(scene):
    image, settings = MISSES[scene].dataset, MISSES[scene].settings
    assert MISS_WORDS[scene] in explain_miss(Run(image, settings, Scoring(clip=False)), 0)


def test_each_verdict_is_put_in_words():
    rows = [[*HERE, 0.9, 0], [*BESIDE, 0.8, 0], [*HERE, 0.7, 1], [0, 0, 100, 30, 0.6, 0]]
    image = people([*rows, [*AWAY, 0.5, 1], [*AWAY, 0.4, 0]], [[*HERE, 0], [*AWAY, 0]])
    image = replace(image, truth=replace(image.truth, crowd=np.array([False, True])))
    run = Run(image, Settings(method="none"), Scoring(clip=False))
    expected = [
        "a TP: match IoU 1.00 ≥ 0.50",
        "a duplicate: person 0.90 had already found its object (match IoU 0.65 ≥ 0.50)",
        "another class: person 0.90 found its object",
        "badly placed on its object: match IoU 0.30 < 0.50",
        "on the background",
        "on a crowd region",
    ]
    for position, words in enumerate(expected):
        assert words in explain_match(run, position)


SIGNS = {">": operator.gt, "<": operator.lt, "≥": operator.ge, "≤": operator.le}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("mode", "protocol"), [*zip(CLASS_MODES, PROTOCOLS, strict=True)])
def test_every_inequality_shown_is_true(method, mode, protocol):
    seed = [*f"{method}{mode}".encode()]
    dataset, settings = harder(awkward_dataset(seed), seed), awkward_settings(seed, method, mode)
    texts = []
    for image in map(dataset.image, range(len(dataset))):
        found = Run(image, settings, Scoring(protocol=protocol, clip=protocol == "voc"))
        texts += [
            explain_box(image, settings, found.outcome, k) for k in range(len(image.candidates))
        ]
        texts += [explain_miss(found, k) for k in range(len(image.truth))]
        texts += [explain_match(found, k) for k in range(len(found.outcome.keep))]
    text = " ".join(texts)
    claims = re.findall(r"(-?\d+\.\d+) ([<>≤≥]) (\d+\.\d+)", text)
    assert claims
    assert all(SIGNS[sign](Decimal(left), Decimal(right)) for left, sign, right in claims)
    assert not re.search(r"(fits it|they fit) \(match IoU [\d.]+ <|by 0\.00\.|\bnan\b", text)
