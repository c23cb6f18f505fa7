"""`nmsviewer detect`: candidates from before NMS, straight from a model."""

from argparse import ArgumentParser, Namespace

from nmsviewer.cli import BAD_INPUT, options, terminal
from nmsviewer.heads.letterbox import PREPARE_WORDS
from nmsviewer.inference import detect
from nmsviewer.inference.tiling import DEFAULT_OVERLAP
from nmsviewer.model import InputError
from nmsviewer.model.shell import quoted

_OPTIONS = ("head", "input_size", "prepare", "names", "tile", "tile_overlap", "split")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL IMAGES|VIDEO -o FOLDER [options]"
    parser.epilog = (
        "The layout, size and names come from the model where it has them. "
        "Loading a .pt file runs the code in it."
    )
    flag = parser.add_argument
    kinds = "an .onnx file, an Ultralytics .pt file, or a Hugging Face name or folder"
    flag("model", type=_as_typed, metavar="MODEL", help=kinds)
    flag("images", type=options.path, metavar="IMAGES", help="an image, folder, video or data.yaml")
    options.add_output(parser, "FOLDER", "gets one .npz for each image or frame", required=True)
    options.add_flag(parser, "split")
    options.add_flag(parser, "head")
    options.add_flag(parser, "input_size")
    ways = "; ".join(", ".join(words) for words in PREPARE_WORDS)
    prepare = f'how images become the input, such as "rgb imagenet stretch": any of {ways}'
    flag("--prepare", metavar="WORDS", help=prepare)
    flag("--names", type=options.path, metavar="FILE", help="data.yaml, or one class name a line")
    flag("--tile", type=options.whole, metavar="N", help="also run on tiles of N x N pixels")
    overlap = f"the share of a tile that the next one covers (default {DEFAULT_OVERLAP})"
    flag("--tile-overlap", type=options.number, metavar="F", help=overlap)


def _as_typed(text: str) -> str:
    """Return a checked path as text: a `Path` would lose the ./ that tells it from a hub name."""
    options.path(text)
    return text


def run(arguments: Namespace) -> int:
    given = {name: getattr(arguments, name) for name in _OPTIONS if name in arguments}
    given["overwrite"] = arguments.overwrite
    try:
        with terminal.progress():
            result = detect(arguments.model, arguments.images, arguments.output, **given)
    except KeyboardInterrupt:
        terminal.tell("The images that are done are kept: the same command goes on from there.")
        raise
    except InputError as error:
        if error.code != "unknown_head":
            raise
        for line in f"nmsviewer: error: {error.cause}".split("\n"):  # it ends with a program
            terminal.tell(line)
        return BAD_INPUT
    terminal.notify(result.notices)
    for line in result.summary.split("\n"):
        print(terminal.printable(line))
    words = ["nmsviewer"]
    for role in ("candidates", "images", "truth", "split"):
        if path := getattr(result.source, role):
            words += [f"--{role}", str(path)]
    print(terminal.printable(f"To see them: {' '.join(map(quoted, words))}"))
    return 0
