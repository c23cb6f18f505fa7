"""`min_size` and `zone` as Python that runs on numbers, numpy arrays and tensors alike."""

from nmsviewer.deploy.text import lines, when
from nmsviewer.model import Settings

_IN_ZONE = """\
    x, y, inside = x / width, y / height, False
    for (x1, y1), (x2, y2) in zip(ZONE, ZONE[1:] + ZONE[:1]):
        if y1 != y2:  # a point inside has an odd number of edges to its right
            is_left = x < x1 + (y - y1) * ((x2 - x1) / (y2 - y1))
            inside = inside ^ (((y1 > y) != (y2 > y)) & is_left)"""


def filter_function(settings: Settings) -> str | None:
    """Return the constants and a function `counts`, or None if the settings have no filter."""
    if not settings.has_filters:
        return None
    tests = ["((w >= MIN_SIZE) | (h >= MIN_SIZE))"] if settings.min_size else []
    tests += ["inside"] if settings.zone else []
    return lines(
        when(settings.min_size, f"MIN_SIZE = {settings.min_size}  # the longer side, in pixels"),
        when(settings.zone, f"ZONE = {list(settings.zone or ())}  # in fractions of the image"),
        "\n",
        f"def counts(x, y, w, h{', width, height' if settings.zone else ''}):",
        '    """Says whether to keep the box with this centre and these sides, after NMS."""',
        when(settings.zone, _IN_ZONE),
        f"    return {' & '.join(tests)}",
    ).rstrip()


def filter_call(settings: Settings, box: str, size: str) -> str:
    """Return a call of `counts`, given code for a box's x y w h and for the image's size."""
    return f"counts({box}, {size})" if settings.zone else f"counts({box})"


UPRIGHT = "(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1"
"""The centre and the sides of a box whose corners are x1, y1, x2 and y2."""
