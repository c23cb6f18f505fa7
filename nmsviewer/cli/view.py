"""`nmsviewer view`: hand the arguments over to the window."""

import gc
from argparse import ArgumentParser, Namespace

from nmsviewer.cli import options
from nmsviewer.model import Scoring, Settings, Source


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    parser.add_argument(
        "--screenshot",
        type=options.path,
        metavar="OUT.png",
        help="save a picture of the window and exit; needs no display",
    )
    parser.add_argument(
        "--workspace", choices=("photo", "errors", "tune", "learn"), help="the one to start in"
    )
    options.add_input(parser, "an image, a folder of data, or a saved project, scene or settings")
    options.add_against(parser)
    options.add_settings(parser)
    options.add_scoring(parser)


def run(arguments: Namespace) -> int:
    """Open the window. What no flag sets is passed as None, and so comes from PATH."""
    # Importing Qt and numba makes no garbage, but looking for some is a tenth of the start.
    gc.set_threshold(20_000)
    from nmsviewer.gui.app.launch import view
    from nmsviewer.io.open import Contents, open_saved
    from nmsviewer.io.project import open_settings

    saved = (arguments.path and open_saved(arguments.path)) or Contents()
    source = settings = scoring = None
    if arguments.against and arguments.path:  # it tells B from A in a folder that has both
        from nmsviewer.cli.job import requested_project

        source = requested_project(arguments).source
    elif options.given(arguments, Source):
        source = options.with_flags(Source(), arguments)
    if options.given(arguments, Settings) or arguments.settings or arguments.preset:
        from nmsviewer.cli.job import chosen_settings

        settings = chosen_settings(arguments, saved.settings or Settings())
    if options.given(arguments, Scoring):
        scoring = options.with_flags(saved.scoring or Scoring(), arguments)
    return view(
        source,
        settings,
        scoring,
        path=arguments.path,
        screenshot=arguments.screenshot,
        workspace=arguments.workspace,
        against=arguments.against,
        against_settings=arguments.against_settings
        and open_settings(arguments.against_settings).settings,
    )
