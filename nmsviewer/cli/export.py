"""`nmsviewer export`: the settings as code for another stack, or the edited ground truth."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from nmsviewer.cli import options, require, terminal
from nmsviewer.cli.job import chosen_settings, idle_flag, idle_flags, project_of, requested
from nmsviewer.deploy import TARGETS, Refusal, export
from nmsviewer.deploy.model_export import export_model
from nmsviewer.deploy.numbering import classes_in, with_model_names
from nmsviewer.inference.detector import Overrides
from nmsviewer.io import load_source
from nmsviewer.io.common.atomic import Guard
from nmsviewer.io.open import Contents
from nmsviewer.io.project import Project
from nmsviewer.io.readers.class_names import names_in_order
from nmsviewer.io.truth_writers import write_truth
from nmsviewer.model import Advice, Dataset, InputError, Notice, Option, Scoring, Settings, Source
from nmsviewer.model.defaults import starting_settings
from nmsviewer.model.text import pluralize

_TUNED = ("score", "iou", "sigma", "class_score")
"""Flags that set what tuning would change. With one of them, export does not tune again."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s TARGET [PATH] [options]"
    parser.epilog = "Input is optional: with it, the code is scored, and tuned again if it must be."
    parser.add_argument(
        "target", type=str.lower, choices=[*TARGETS, "truth"], metavar="TARGET", help="%(choices)s"
    )
    text = "for onnx: write this model with the NMS inside, if it passes its check"
    parser.add_argument("--model", type=options.path, metavar="MODEL.onnx", help=text)
    text = "OUT.onnx for that model; for truth, OUT.json (COCO) or a folder (YOLO text)"
    options.add_output(parser, "OUT", text)
    options.add_input(parser, "a folder of data, a project, or saved settings")
    options.add_settings(parser)
    options.add_scoring(parser)


def run(arguments: Namespace) -> int:
    """Run the command. It fails if the export would not keep what the settings promise."""
    if arguments.target == "truth":
        _write_truth(arguments)
        return 0
    _check_model_flags(arguments)
    project, dataset = _project_and_data(arguments)
    may_tune = not any(name in arguments for name in _TUNED)
    try:
        if arguments.model:
            notices = _write_model(arguments, project, dataset, may_tune)
        else:
            with terminal.progress():
                data = project.settings, dataset, project.scoring
                exported = export(arguments.target, *data, goal=project.goal, may_tune=may_tune)
            print(exported.code.rstrip("\n"))
            notices = exported.notices
    except Refusal as refusal:
        terminal.tell(refusal.cause)
        return require.FAILED
    terminal.notify(notices)
    return 0


def _write_truth(arguments: Namespace) -> None:
    source = requested(arguments).source or Source()
    if not (source.truth or source.edits):
        advice = Advice("Set {}, or give a project with labels from Review.", Option("truth"))
        raise InputError("There is no ground truth to write", code="missing_input", advice=advice)
    if not arguments.output:
        advice = Advice("Set {} to a .json file, or to a folder.", Option("output"))
        raise InputError("The ground truth needs a place", advice=advice)
    inputs = [path for path in [arguments.path] if path and path.is_file()]
    with terminal.progress():
        dataset = load_source(source)
        notices = write_truth(arguments.output, dataset, Guard(inputs, arguments.overwrite))
    terminal.notify(notices)
    objects = pluralize(int(dataset.require_truth().objects_by_image.sum()), "object")
    terminal.tell(f"Wrote {objects} in {pluralize(len(dataset), 'image')} to {arguments.output}")


def _check_model_flags(arguments: Namespace) -> None:
    model, output = Option("model"), Option("output")
    if arguments.model and arguments.target != "onnx":
        advice = Advice("Use the target onnx, or leave out {}.", model)
        raise InputError("Only an ONNX model can take the NMS inside", advice=advice)
    if arguments.model and not (arguments.output and arguments.output.suffix.lower() == ".onnx"):
        advice = Advice("Set {} to an .onnx file.", output)
        raise InputError("The model with the NMS inside needs a name", advice=advice)
    if arguments.output and not arguments.model:
        advice = Advice("Set {}, or leave out {} to have the code printed.", model, output)
        raise InputError("There is no model to put the NMS into", advice=advice)


def _write_model(
    arguments: Namespace, project: Project, dataset: Dataset | None, may_tune: bool
) -> tuple[Notice, ...]:
    source = project.source
    with terminal.progress():
        written = export_model(
            arguments.model,
            arguments.output,
            project.settings,
            dataset,
            project.scoring,
            goal=project.goal,
            may_tune=may_tune,
            guard=Guard(overwrite=arguments.overwrite),
            overrides=Overrides(source.head, source.input_size),
            images=source.images,
        )
    terminal.say(written.summary)
    return written.notices


def _project_and_data(arguments: Namespace) -> tuple[Project, Dataset | None]:
    found = requested(arguments)
    project = project_of(found, chosen_settings(arguments, found.settings or Settings()))
    source = project.source
    if source.candidates:
        return _load(found, source, arguments)
    if source.truth or source.class_map:
        cause = "The settings rename classes, and only the candidates tell which are the model's"
        cause = "The truth is no use without candidates" if source.truth else cause
        advice = Advice("Set {}.", Option("candidates"))
        raise InputError(cause, code="missing_input", advice=advice)
    if names := source.candidates_names or source.names:
        named = with_model_names(project.settings, names_in_order(names))
        project = replace(project, settings=named)
    idle = idle_flags(arguments, project, classes_in(project.settings))
    terminal.notify([*idle, *_flags_that_need_data(arguments)])
    return project, None


def _flags_that_need_data(arguments: Namespace) -> list[Notice]:
    used = {"names", "candidates_names"}
    used |= {"images", "head", "input_size"} if arguments.model else set()
    given = options.given(arguments, Source) | options.given(arguments, Scoring)
    cause = "There are no boxes to read or to score."
    return [idle_flag(name, cause, Option("candidates")) for name in given if name not in used]


def _load(found: Contents, source: Source, arguments: Namespace) -> tuple[Project, Dataset]:
    with terminal.progress():
        dataset = load_source(source)
    start = found.settings or starting_settings(dataset)
    project = project_of(found, chosen_settings(arguments, start))
    notices = [n for n in dataset.notices if not n.is_followed_by(project.settings)]
    if arguments.model:  # which the head and the input size describe, whatever the candidates are
        notices = [n for n in notices if not _is_about_network(n)]
    terminal.notify([*notices, *idle_flags(arguments, project, dataset.classes)])
    return project, dataset


def _is_about_network(notice: Notice) -> bool:
    names = {option.name for option in notice.advice.options} if notice.advice else set()
    return notice.code == "no_effect" and bool(names & {"head", "input_size"})
