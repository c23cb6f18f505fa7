"""`nmsviewer sample`: a copy of the bundled sample."""

from argparse import ArgumentParser, Namespace

from nmsviewer.cli import options, terminal
from nmsviewer.io.common.files import resource
from nmsviewer.model import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=options.path, metavar="FOLDER", help="a new or empty folder")


def run(arguments: Namespace) -> None:
    folder, sample = arguments.folder, resource("sample")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and is not an empty folder", code="output_exists")
    for file in filter(lambda path: path.is_file(), sample.rglob("*")):
        copy = folder / file.relative_to(sample)  # not copytree: an install may be read-only
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read_bytes())
    terminal.say(f"Wrote the sample's images, candidates and truth to {folder}")
