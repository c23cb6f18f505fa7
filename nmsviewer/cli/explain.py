"""`nmsviewer explain`: why objects are missed, and why false positives appear."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import PurePath
from typing import Any

import numpy as np

from nmsviewer.cli import options, terminal
from nmsviewer.cli.job import open_job, requested_goal
from nmsviewer.cli.results import (
    print_heading,
    print_json,
    print_slices,
    print_table,
    slices_as_json,
)
from nmsviewer.diagnosis.errors import error_table, list_errors, matrix_agreement
from nmsviewer.diagnosis.explanation import Explanation, explain_run
from nmsviewer.diagnosis.gains import neighbour_overlaps, recall_ceiling
from nmsviewer.diagnosis.remedies import Remedy, remedies_of_each
from nmsviewer.evaluation import Run
from nmsviewer.evaluation.causes import BLAMES, FP_CAUSES, MISS_CAUSES
from nmsviewer.io.project import settings_to_dict
from nmsviewer.io.writers import write_table
from nmsviewer.model import METHODS, Goal, ImageInfo, InputError, Scoring
from nmsviewer.model.text import join_first, pluralize
from nmsviewer.present.explain_errors import explain_miss
from nmsviewer.present.tables import Column, Table, agreement_table

_WORST_IMAGES = 10
_BAR_WIDTH = 40


def add_arguments(parser: ArgumentParser) -> None:
    text = "also explain each miss in this image, and what would bring it back"
    parser.add_argument("--image", metavar="NAME", help=text)
    options.add_output(parser, "ERRORS.csv", "write a row for each miss and false positive", ".csv")
    options.add_goal(parser)
    options.add_json(parser)
    options.add_evaluation(parser)


def run(arguments: Namespace) -> None:
    job = open_job(arguments)
    goal, images = requested_goal(arguments) or job.project.goal, job.run.dataset.images
    image = None if arguments.image is None else _find_image(images, arguments.image)
    with terminal.progress():
        explanation = explain_run(job.run, goal)
        errors, report = list_errors(job.run), _report(job.run, explanation)
        if image is not None:
            report["image"] = _misses_in(job.run, goal, image)
        report |= slices_as_json(job.run, goal)
    if arguments.output:
        write_table(arguments.output, *error_table(job.run.dataset, errors), job.guard)
    if arguments.json:
        print_json(job.run, report)
        return
    print_heading(job.run)
    print()
    terminal.say(explanation.summary)
    _print_causes(job.run, explanation)
    if agreement := matrix_agreement(errors):
        print()
        terminal.say(agreement.sentence)
        steps, *counts = agreement_table(agreement).columns
        print_table(Table([_indented("", steps.values), *counts]))
    if worst := report["lost_to_nms"][:_WORST_IMAGES]:
        lost = Column("lost to NMS", "", [row["objects"] for row in worst], "count")
        print()
        print_table(Table([_indented("Worst images", (row["image"] for row in worst)), lost]))
    _print_limits(job.run, report)
    if job.run.scoring.by:
        print_slices(job.run, goal)
    if image is not None:
        _print_misses(images[image].name, report["image"])


def _find_image(images: Sequence[ImageInfo], wanted: str) -> int:
    """Return the one image that has this name, or else this stem or id."""
    found = [k for k, info in enumerate(images) if wanted == info.name] or [
        k
        for k, info in enumerate(images)
        if wanted in (PurePath(info.name).name, PurePath(info.name).stem, str(info.id))
    ]
    if len(found) != 1:
        choices = join_first(images[k].name for k in found or range(len(images)))
        raise InputError(f"--image {wanted} must name one image, such as {choices}")
    return found[0]


def _report(run: Run, explanation: Explanation) -> dict[str, Any]:
    dataset, diagnosis = run.dataset, run.diagnosis
    overlaps, lost = neighbour_overlaps(run), diagnosis.lost_to_nms
    found = int((run.matches.found_by >= 0).sum())
    runs_nms = METHODS[run.settings.method].run is not None
    worst = np.argsort(-lost, kind="stable")[: np.count_nonzero(lost)]
    return {
        "summary": explanation.summary,
        "misses": diagnosis.misses,
        "blame": diagnosis.blames,
        "false_positives": diagnosis.false_positives,
        **({} if explanation.dropouts is None else {"dropouts": explanation.dropouts}),
        "gains": explanation.gains,
        "lost_to_nms": [{"image": dataset.images[k].name, "objects": int(lost[k])} for k in worst],
        "recall": found / len(overlaps) if len(overlaps) else None,
        "ceiling": recall_ceiling(run),
        "overlaps": np.histogram(overlaps, np.arange(11) / 10)[0].tolist(),
        "above_nms_iou": int((overlaps > run.settings.iou).sum()) if runs_nms else 0,
    }


def _misses_in(run: Run, goal: Goal, index: int) -> list[dict[str, Any]]:
    image = run.image(index)
    missed = np.flatnonzero(image.matches.missed).tolist()
    remedies = remedies_of_each(run, index, missed, goal)
    return [
        {
            "class": run.dataset.classes.names[image.truth.labels[k]],
            "box": image.truth.boxes[k].tolist(),
            "cause": list(MISS_CAUSES)[image.diagnosis.miss_cause[k]],
            "explanation": explain_miss(image, k),
            "remedies": [_as_json(remedy, run.scoring) for remedy in offered],
        }
        for k, offered in zip(missed, remedies, strict=True)
    ]


def _as_json(remedy: Remedy, scoring: Scoring) -> dict[str, Any]:
    return vars(remedy) | {
        "settings": settings_to_dict(remedy.settings),
        "scoring": asdict(remedy.scoring or scoring),
        "worthwhile": remedy.worthwhile,
    }


def _print_causes(run: Run, explanation: Explanation) -> None:
    sections = (
        ("Missed (FN)", "misses", MISS_CAUSES),
        ("False positives (FP)", "false_positives", FP_CAUSES),
    )
    keys = {"mAP": f"+mAP@{run.scoring.match_iou:g}", "recall": "+recall"}
    for title, kind, meanings in sections:
        counts, gains = getattr(explanation, kind), explanation.gains[kind]
        columns = (
            Column(key, "", [gains[n][k] for n in counts], "ratio") for k, key in keys.items()
        )
        _print_counts(title, counts, meanings, *columns)
    gain = "Each gain is what mending that cause alone adds to the figure that eval gives."
    terminal.say(f"{gain} The gains do not add up.", "  ")
    if explanation.misses["suppressed"]:
        _print_counts("Suppressed", run.diagnosis.blames, BLAMES)
    if explanation.dropouts is not None:
        counts = {name: count for name, count in explanation.dropouts.items() if count}
        _print_counts(
            "Dropouts", counts, MISS_CAUSES, note="Found in one frame, missed in the next"
        )


def _print_counts(
    title: str, counts: dict[str, int], meanings: dict[str, str], *more: Column, note: str = ""
) -> None:
    """Print each cause with its count and its meaning, under `title` and the total."""
    names = _indented(title, (f"{name:21}" for name in counts))
    total = Column(f"{sum(counts.values()):6,}", "", [*counts.values()], "count")
    print()
    print_table(Table([names, total, *more, Column(note, "", [meanings[name] for name in counts])]))


def _indented(key: str, texts: Iterable[str]) -> Column:
    return Column(key, "", [f"  {text}" for text in texts])


def _print_limits(run: Run, report: dict[str, Any]) -> None:
    if report["ceiling"] is None:
        return
    print("\nEach object's largest overlap with a neighbour")
    counts = report["overlaps"]
    for k, count in enumerate(counts):
        bar = "#" * -(-_BAR_WIDTH * count // max(counts))
        print(f"  {k / 10:.1f} to {(k + 1) / 10:.1f}  {count:7,}  {bar}".rstrip())
    if "iou" in METHODS[run.settings.method].parameters:
        above = pluralize(report["above_nms_iou"], "object")
        print(f"  Above the NMS IoU of {run.settings.iou:g}: {above}")
    print()
    more = "More needs a better detector."
    if run.dataset.already_suppressed:
        more = "More needs a better detector, or its boxes from before NMS."
    terminal.say(
        f"Recall is {report['recall']:.4f}, and its ceiling is {report['ceiling']:.4f}: "
        f"what a perfect choice among these candidates would reach. {more}"
    )


def _print_misses(name: str, misses: list[dict[str, Any]]) -> None:
    print()
    terminal.say(f"{name}: {pluralize(len(misses), 'missed object')}")
    for miss in misses:
        print()
        corners = " ".join(f"{value:g}" for value in miss["box"])
        terminal.say(f"{miss['class']} at {corners}: {miss['cause']}", "  ")
        for line in miss["explanation"].split("\n"):
            terminal.say(line, "    ")
        for remedy in miss["remedies"]:
            cost = (
                f"TP {remedy['extra_tp']:+,}, FP {remedy['extra_fp']:+,} over the images that count"
            )
            verdict = remedy["verdict"] or "Remedy"
            terminal.say(f"{verdict}: {remedy['description'].rstrip('.')} ({cost})", "    ")
