"""`nmsviewer run`: write the kept boxes."""

from argparse import ArgumentParser, Namespace

from nmsviewer.cli import options, terminal
from nmsviewer.cli.job import open_job
from nmsviewer.io.writers import write_kept
from nmsviewer.model.text import pluralize
from nmsviewer.present.sentences import describe_run


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [PATH] [options] -o OUT"
    text = "OUT.json for COCO results, OUT.csv for a table, or a folder for YOLO text"
    text += " (for DOTA's results if its name starts with Task1)"
    options.add_output(parser, "OUT", text, required=True)
    options.add_merge_groups(parser)
    options.add_input(parser)
    options.add_settings(parser)


def run(arguments: Namespace) -> None:
    job = open_job(arguments, needs_truth=False, to_score=False)
    with terminal.progress():
        outcome = job.run.outcome
        notices = write_kept(arguments.output, job.run.dataset, outcome, job.guard)
    # Other commands say how the files were read in the heading of their figures.
    terminal.notify([*(one for one in job.run.dataset.notices if one.heading), *notices])
    terminal.say(describe_run(job.run))
    terminal.say(f"Wrote {pluralize(len(outcome.keep), 'kept box')} to {arguments.output}")
