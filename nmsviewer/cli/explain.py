"""`nmsviewer explain`: why objects are missed, and why false positives appear."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import PurePath
from typing import Any

import numpy as np

from nmsviewer.cli import options, terminal
from nmsviewer.cli.job import Job, open_job, print_heading, print_report
from nmsviewer.diagnosis.agreement import matrix_agreement
from nmsviewer.diagnosis.causes import BLAMES, FP_CAUSES, MISS_CAUSES, diagnose
from nmsviewer.diagnosis.ceiling import neighbour_overlaps, recall_ceiling
from nmsviewer.diagnosis.errors import error_table, list_errors
from nmsviewer.diagnosis.explain_errors import explain_miss
from nmsviewer.diagnosis.explanation import Explanation, explain_for
from nmsviewer.diagnosis.remedies import Remedy, remedies_of_each
from nmsviewer.io.project import settings_to_dict
from nmsviewer.io.writers import write_table
from nmsviewer.model import METHODS, Goal, InputError, Scoring
from nmsviewer.model.text import join_first, pluralize

_WORST_IMAGES = 10
_BAR_WIDTH = 40


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    text = "also explain each miss in this image, and what would bring it back"
    parser.add_argument("--image", metavar="NAME", help=text)
    options.add_output(parser, "ERRORS.csv", "write a row for each miss and false positive", ".csv")
    options.add_json(parser)
    options.add_evaluation(parser)


def run(arguments: Namespace) -> None:
    """Run the command."""
    job = open_job(arguments)
    goal = job.project.goal
    image = None if arguments.image is None else _find_image(job, arguments.image)
    with terminal.progress():
        explanation = explain_for(goal, job.dataset, job.settings, job.scoring)
        errors, report = list_errors(job.dataset, explanation.diagnosis), _report(job, explanation)
        if image is not None:
            report["image"] = _misses_in(job, explanation.diagnosis.scoring, goal, image)
    if arguments.output:
        write_table(arguments.output, *error_table(job.dataset, errors), job.guard)
    if arguments.json:
        print_report(job, job.project.settings, report)
        return
    print_heading(job)
    print()
    terminal.say(explanation.summary)
    _print_causes(job, report)
    if explanation.dropouts is not None:
        _print_dropouts(explanation.dropouts)
    if agreement := matrix_agreement(errors):
        print()
        terminal.say(agreement.sentence)
        rows = [(f"  {title}", *counts) for title, *counts in agreement.rows]
        terminal.print_table(("", "FN", "FP"), rows)
    _print_worst_images(report["lost_to_nms"])
    _print_limits(job, report)
    if image is not None:
        _print_misses(job.dataset.images[image].name, report["image"])


def _find_image(job: Job, wanted: str) -> int:
    """Return the one image that has this name, or else this stem or id."""
    images = job.dataset.images
    found = [k for k, info in enumerate(images) if wanted == info.name] or [
        k
        for k, info in enumerate(images)
        if wanted in (PurePath(info.name).name, PurePath(info.name).stem, str(info.id))
    ]
    if len(found) != 1:
        choices = join_first(images[k].name for k in found or range(len(images)))
        raise InputError(f"--image {wanted} must name one image, such as {choices}")
    return found[0]


def _report(job: Job, explanation: Explanation) -> dict[str, Any]:
    dataset, diagnosis = job.dataset, explanation.diagnosis
    overlaps, lost = neighbour_overlaps(dataset, job.settings), diagnosis.lost_to_nms
    found = int((diagnosis.matches.found_by >= 0).sum())
    runs_nms = METHODS[job.settings.method].run is not None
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
        "ceiling": recall_ceiling(dataset, diagnosis.scoring),
        "overlaps": np.histogram(overlaps, np.arange(11) / 10)[0].tolist(),
        "above_nms_iou": int((overlaps > job.settings.iou).sum()) if runs_nms else 0,
    }


def _misses_in(job: Job, scoring: Scoring, goal: Goal, index: int) -> list[dict[str, Any]]:
    image = job.dataset.image(index)
    assert image.truth is not None
    diagnosis = diagnose(image, job.settings, scoring)
    missed = np.flatnonzero(diagnosis.matches.missed).tolist()
    remedies = remedies_of_each(job.dataset, job.settings, scoring, index, missed, goal)
    return [
        {
            "class": image.classes.names[image.truth.labels[k]],
            "box": image.truth.boxes[k].tolist(),
            "cause": list(MISS_CAUSES)[diagnosis.miss_cause[k]],
            "explanation": explain_miss(image, job.settings, diagnosis, k),
            "remedies": [_as_json(remedy, scoring) for remedy in offered],
        }
        for k, offered in zip(missed, remedies, strict=True)
    ]


def _as_json(remedy: Remedy, scoring: Scoring) -> dict[str, Any]:
    return vars(remedy) | {
        "settings": settings_to_dict(remedy.settings),
        "scoring": asdict(remedy.scoring or scoring),
        "worthwhile": remedy.worthwhile,
    }


def _print_causes(job: Job, report: dict[str, Any]) -> None:
    sections = (
        ("Missed (FN)", "misses", MISS_CAUSES),
        ("False positives (FP)", "false_positives", FP_CAUSES),
    )
    columns = f"+mAP@{job.scoring.match_iou:g}", "+recall"
    for title, key, meanings in sections:
        rows = [
            (f"  {name:21}", count, *report["gains"][key][name].values(), meanings[name])
            for name, count in report[key].items()
        ]
        print()
        terminal.print_table(
            (title, f"{sum(report[key].values()):6,}", *columns, ""), rows, "<>>><"
        )
    gains = "Each gain is what mending that cause alone adds to the figure that eval gives."
    terminal.say(f"{gains} The gains do not add up.", "  ")
    if suppressed := report["misses"]["suppressed"]:
        blames = [(f"  {name:21}", count, BLAMES[name]) for name, count in report["blame"].items()]
        print()
        terminal.print_table(("Suppressed", f"{suppressed:6,}", ""), blames, "<><")


def _print_dropouts(dropouts: dict[str, int]) -> None:
    rows = [(f"  {name:21}", count, MISS_CAUSES[name]) for name, count in dropouts.items() if count]
    header = "Dropouts", f"{sum(dropouts.values()):6,}", "Found in one frame, missed in the next"
    print()
    terminal.print_table(header, rows, "<><")


def _print_worst_images(lost: list[dict[str, Any]]) -> None:
    if lost:
        print()
        rows = [(f"  {row['image']}", row["objects"]) for row in lost[:_WORST_IMAGES]]
        terminal.print_table(("Worst images", "lost to NMS"), rows)


def _print_limits(job: Job, report: dict[str, Any]) -> None:
    if report["ceiling"] is None:
        return
    print("\nEach object's largest overlap with a neighbour")
    counts = report["overlaps"]
    for k, count in enumerate(counts):
        bar = "#" * -(-_BAR_WIDTH * count // max(counts))
        print(f"  {k / 10:.1f} to {(k + 1) / 10:.1f}  {count:7,}  {bar}".rstrip())
    if "iou" in METHODS[job.settings.method].parameters:
        above = pluralize(report["above_nms_iou"], "object")
        print(f"  Above the NMS IoU of {job.settings.iou:g}: {above}")
    print()
    more = "More needs a better detector"
    if job.dataset.already_suppressed:
        more += ", or its boxes from before NMS"
    terminal.say(
        f"Recall is {report['recall']:.4f}, and its ceiling is {report['ceiling']:.4f}: "
        f"what a perfect choice among these candidates would reach. {more}."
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
            cost = f"TP {remedy['extra_tp']:+,}, FP {remedy['extra_fp']:+,} over all images"
            verdict = remedy["verdict"] or "Remedy"
            terminal.say(f"{verdict}: {remedy['description'].rstrip('.')} ({cost})", "    ")
