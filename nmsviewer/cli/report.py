"""`nmsviewer report`: one HTML file, for someone who installs nothing."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from nmsviewer.cli import options, terminal
from nmsviewer.cli.job import chosen_settings, open_job, open_pair, requested_goal, saved_goal
from nmsviewer.io.common.atomic import Guard
from nmsviewer.io.open import Contents, open_saved
from nmsviewer.io.scenes import open_lesson
from nmsviewer.model import Advice, Goal, InputError, Option, Source
from nmsviewer.report.analysis import ReportRequest
from nmsviewer.report.lesson import write_course, write_lesson
from nmsviewer.report.page import write_report


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [PATH|LESSON.json] [--against PATH] -o OUT.html [options]"
    options.add_output(parser, "OUT.html", "the page to write", ".html", ".htm", required=True)
    text = "write the bundled lessons as a site: OUT.html lists them, and their pages lie beside it"
    parser.add_argument("--course", action="store_true", help=text)
    options.add_against(parser)
    options.add_goal(parser, "report on the best thresholds; a goal implies it")
    options.add_evaluation(parser)


def run(arguments: Namespace) -> None:
    saved = open_saved(arguments.path) if arguments.path else None
    if arguments.course:
        _write_course(arguments)
    elif saved and saved.scene:
        _write_lesson(arguments)
    else:
        _write_report(arguments, saved or Contents())
    terminal.tell(f"Wrote {arguments.output}")


def _write_lesson(arguments: Namespace) -> None:
    others = [name for name in ("against", "against_settings", "tune") if vars(arguments).get(name)]
    if idle := [*others, *options.given(arguments, Goal), *options.given(arguments, Source)]:
        advice = Advice("Leave out {}.", Option(idle[0]))
        raise InputError(f"{arguments.path} is a lesson, which is exported as it is", advice=advice)
    lesson = open_lesson(arguments.path)
    settings = chosen_settings(arguments, lesson.settings)
    lesson = replace(
        lesson, settings=settings, scoring=options.with_flags(lesson.scoring, arguments)
    )
    guard = Guard([*filter(None, (arguments.path, arguments.settings))], arguments.overwrite)
    guard.check(arguments.output, "lesson")
    with terminal.progress():
        notices = write_lesson(arguments.output, lesson, guard)
    terminal.notify(notices)


def _write_course(arguments: Namespace) -> None:
    given = {name for name, value in vars(arguments).items() if value not in (None, False)}
    if given - {"course", "output", "overwrite"}:
        raise InputError(
            "--course takes only -o and --overwrite: the lessons are exported as they are"
        )
    guard = Guard(overwrite=arguments.overwrite)
    guard.check(arguments.output, "lesson")
    with terminal.progress():
        notices = write_course(arguments.output, guard)
    terminal.notify(notices)


def _write_report(arguments: Namespace, saved: Contents) -> None:
    goal = requested_goal(arguments) or (
        None if saved.goal in (None, Goal()) else saved_goal(arguments)
    )
    if arguments.against or arguments.against_settings or saved.against:
        jobs = open_pair(arguments)
    else:
        jobs = [open_job(arguments, needs_truth=goal is not None)]
    jobs[-1].guard.check(arguments.output, "report")
    runs = [job.run.changed(scoring=jobs[-1].run.scoring) for job in jobs]
    request = ReportRequest(runs, goal or jobs[-1].project.goal, tunes=goal is not None)
    with terminal.progress():
        written = write_report(arguments.output, request, jobs[-1].guard)
    told = {notice.code for run in runs for notice in (*run.loaded.notices, *run.notices)}
    terminal.notify(notice for notice in written.notices if notice.code not in told)
    for sentence in written.verdict:
        terminal.say(sentence)
