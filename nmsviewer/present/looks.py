"""The colours of the two themes, and how each kind of box looks in every picture."""

import colorsys
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

# Boxes lie on images, so their colours do not follow the theme. Without red or green cones, blue
# still differs from the other two outcomes in hue, and yellow from red in lightness.
TRUE_POSITIVE = "#2ec4ff"
FALSE_POSITIVE = "#ff5533"
MISSED = "#fff02e"
IGNORED = "#b4b4b4"
# Classes differ in lightness as well as hue, and leave red and yellow to the errors.
CLASS_COLOURS = (
    "#2ee6e6", "#b9a2ff", "#35d67a", "#ff8fe0", "#56a8ff", "#ffb020",
    "#c6f5c0", "#e0b48c", "#6f7dff", "#22a3ad", "#8fbf3a", "#ffd1c4",
)  # fmt: skip
TRUTH = "#ffffff"
LOW_SCORE = "#aab2bf"
FAINT_LABEL = "#4a5261"
SUPPRESSED = "#9d8cff"
SUBJECT, SUPPRESSOR, SHARED = "#ffffff", "#d9a0ff", "#5ce6a8"
"""The selected box, the box that it is paired with, and what the two share."""
TILE_EDGE, IMAGE_EDGE = "#b9f6e0", "#ff9a3d"
HALO_OPACITY = 0.69
"""The opacity of the black edge that sets a line off from a photo."""
BLANK = "#2b313c"
"""Where there is no image, boxes lie on this, unless they are a scene in the light theme."""
_ON_LIGHT = {
    TRUE_POSITIVE: "#0a6fd0", FALSE_POSITIVE: "#b81d0c", MISSED: "#c79100", TRUTH: "#1c222c",
    SUPPRESSED: "#5d6878", FAINT_LABEL: "#dde1e8", LOW_SCORE: "#8b94a3",
}  # fmt: skip

Dashes = tuple[float, ...]
"""The lengths of a line's dashes and gaps, in widths of the line."""
SOLID: Dashes = ()
DASHED, DOTTED, DASH_DOT = (4, 2), (1, 2), (4, 2, 1, 2)


class Pen(NamedTuple):
    """How a line is drawn. The width is in pixels, where text is 14 pixels high."""

    colour: str
    width: float = 1
    dashes: Dashes = SOLID
    opacity: float = 1


class Look(Enum):
    """A kind of box, and its pen. Kinds differ in their line as well as their colour."""

    KEPT = Pen(CLASS_COLOURS[0], 2)
    """Without ground truth. The window gives each class its own colour."""
    TP = Pen(TRUE_POSITIVE, 2)
    FP = Pen(FALSE_POSITIVE, 2)
    """A false positive also has a cross in its corner."""
    FN = Pen(MISSED, 2, DASHED)
    REGION = Pen(IGNORED, 1)
    """A crowd region or a difficult object. Only its corners are drawn."""
    IGNORED = Pen(IGNORED, 2, DOTTED)
    """A kept box that is neither TP nor FP."""
    TRUTH = Pen(TRUTH, 1, DASHED)
    REMOVED = Pen(SUPPRESSED, 2, DOTTED)
    """A removed box in a scene. On an image, where there are many, the lines are thin and solid."""
    LOW = Pen(LOW_SCORE, 1, DOTTED)
    """Dropped before NMS, as for a low score."""
    PICK = Pen(SUBJECT, 3)
    CANDIDATE = Pen(SUBJECT, 1)
    """Beside the object that it missed, or waiting in the step-through's queue."""
    TILE = Pen(TILE_EDGE, 1)


@dataclass(frozen=True)
class Theme:
    """The colours of the window and of its figures, as #rrggbb."""

    window: str
    field: str
    canvas: str
    line: str
    text: str
    muted: str
    accent: str
    selected: str
    second: str
    good: str
    bad: str
    warning: str

    @property
    def light(self) -> bool:
        """Whether its text is dark on light."""
        return is_light(self.window)

    def shade(self, colour: str) -> str:
        """Return a box's colour as it is drawn on this theme's plain ground."""
        return on_light(colour) if self.light else colour

    def pen(self, look: Look) -> Pen:
        """Return the pen of a kind of box on this theme's plain ground."""
        return look.value._replace(colour=self.shade(look.value.colour))


# fmt: off
THEMES = {
    "light": Theme(
        window="#f6f7f9", field="#ffffff", canvas="#e3e6eb", line="#d3d8e0", text="#1c222c",
        muted="#5d6878", accent="#1b6fd8", selected="#d7e6fb", second="#c26a00", good="#0a7d57",
        bad="#c62b1f", warning="#fdf0cf",
    ),
    "dark": Theme(
        window="#1b1f27", field="#252a34", canvas="#101318", line="#363d4a", text="#e6e9ef",
        muted="#9aa5b5", accent="#4a9bf5", selected="#26456b", second="#ffb020", good="#35d6a0",
        bad="#ff7a6e", warning="#453a1c",
    ),
}
# fmt: on


def rgb(colour: str) -> bytes:
    """Return the red, green and blue of #rrggbb."""
    return bytes.fromhex(colour[1:])


def is_light(colour: str) -> bool:
    """Return whether a colour is nearer to white than to black."""
    red, green, blue = rgb(colour)
    return 0.3 * red + 0.59 * green + 0.11 * blue > 128


def letters_on(colour: str) -> str:
    """Return the colour of a label's text, given that of its chip."""
    return "#101318" if is_light(colour) else "#ffffff"


def class_colour(label: int) -> str:
    """Return the colour of a class, by its index."""
    return CLASS_COLOURS[label % len(CLASS_COLOURS)]


def on_light(colour: str) -> str:
    """Return the shade of a box's colour that stands out on a light ground."""
    hue, saturation, _ = colorsys.rgb_to_hsv(*rgb(colour))
    darker = colorsys.hsv_to_rgb(hue, min(2 * saturation, 1), 160)
    return _ON_LIGHT.get(colour, "#" + bytes(map(round, darker)).hex())
