"""`nmsviewer view`: hand the arguments over to the window."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from nmsviewer.cli import options
from nmsviewer.model import Dataset, Scoring, Settings, Source
from nmsviewer.model.defaults import starting_settings

if TYPE_CHECKING:
    from nmsviewer.gui.state.opened import Opened


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    parser.add_argument(
        "--screenshot",
        type=options.path,
        metavar="OUT.png",
        help="save a picture of the window and exit; needs no display",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="let --screenshot replace any other file"
    )
    parser.add_argument(
        "--workspace", choices=("photo", "errors", "tune", "learn"), help="the one to start in"
    )
    options.add_input(parser, "an image, a folder of data, or a saved project, scene or settings")
    options.add_against(parser)
    options.add_settings(parser)
    options.add_scoring(parser)


def run(arguments: Namespace) -> int:
    """Open the window on what the other commands would work on, or else on the last data."""
    from nmsviewer.gui.app.launch import view
    from nmsviewer.io.common.atomic import Guard

    files = arguments.path, arguments.settings, arguments.against_settings
    return view(
        partial(_read, arguments),
        screenshot=arguments.screenshot,
        guard=Guard([path for path in files if path and path.is_file()], arguments.overwrite),
        workspace=arguments.workspace,
        resume=all(value is None or value is False for value in vars(arguments).values()),
    )


def _read(arguments: Namespace, *answers: Source) -> "Opened":
    """Load PATH and any baseline. Each side has its saved or its own settings, then the flags."""
    from nmsviewer.cli.job import chosen_settings, requested
    from nmsviewer.gui.state.opened import load_contents, load_paths, with_baseline
    from nmsviewer.io.common.files import sample_source
    from nmsviewer.io.project import open_settings, saved_kind

    kind = saved_kind(arguments.path) if arguments.path else None
    if kind == "scene":
        opened = load_paths([arguments.path])
        scoring = options.with_flags(opened.changes.get("scoring", Scoring()), arguments)
        opened = replace(opened, changes=opened.changes | {"scoring": scoring})
    else:
        # An answer names all the files, so a folder need not be searched again.
        path = arguments.path if kind or not answers else None
        found = requested(Namespace(**vars(arguments) | {"path": path}))
        if not (found.project or (found.source and found.source.paths)):
            # A settings file's class map is not about the sample.
            found = replace(found, source=options.with_flags(sample_source(), arguments))
        opened = load_contents(found, *answers)
    if arguments.against:
        opened = with_baseline(opened, arguments.against)
    changes = dict(opened.changes)

    def settings_of(dataset: Dataset | None) -> Settings:
        own = starting_settings(dataset) if dataset else Settings()
        return chosen_settings(arguments, opened.changes.get("settings") or own)

    changes["settings"] = settings_of(opened.dataset)
    if arguments.against_settings:
        changes["baseline"] = open_settings(arguments.against_settings).settings
    elif (models := changes.get("models")) and not changes.get("baseline"):
        changes["baseline"] = settings_of(models.a)
    return replace(opened, changes=changes)
