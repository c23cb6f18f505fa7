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
# A kept box and the boxes that it suppressed share a hue. Red and yellow are left to the errors.
# These five stay apart without red or green cones too, which pink beside violet would not.
PILE_COLOURS = (TRUE_POSITIVE, "#ff66b8", "#3ee87a", "#ffa21f", "#f3ecff")
CLASS_COLOURS = (
    "#2ee6e6", "#b9a2ff", "#35d67a", "#ff8fe0", "#56a8ff", "#ffb020",
    "#c6f5c0", "#e0b48c", "#6f7dff", "#22a3ad", "#8fbf3a", "#ffd1c4",
)  # fmt: skip
TRUTH = "#ffffff"
LOW_SCORE = "#aab2bf"
FAINT_LABEL = "#4a5261"
SUBJECT = "#ffffff"
"""A box that NMS has not yet judged, and the marks of a selection."""
SHARED, UNION = "#5ce6a8", "#d9a0ff"
"""The tints of what two boxes share, and of the rest of them."""
SIDE_COLOURS = {"A": "#ffb020", "B": "#4a9bf5"}
TILE_EDGE, IMAGE_EDGE = "#b9f6e0", "#ff9a3d"
HALO_OPACITY = 0.69
"""The opacity of the black edge that sets a line off from a photo."""
BLANK = "#2b313c"
"""Where there is no image, boxes lie on this, unless they are a scene in the light theme."""
_ON_LIGHT = {
    TRUE_POSITIVE: "#0a6fd0", FALSE_POSITIVE: "#b81d0c", MISSED: "#c79100", TRUTH: "#1c222c",
    FAINT_LABEL: "#dde1e8", LOW_SCORE: "#8b94a3",
    PILE_COLOURS[1]: "#d6338f", PILE_COLOURS[4]: "#5b5478",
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

    KEPT = Pen(PILE_COLOURS[0], 3)
    """The boldest line. Where there are several piles, each has its own hue."""
    FP = Pen(FALSE_POSITIVE, 3)
    """A false positive also has an exclamation mark in its corner."""
    FN = Pen(MISSED, 2, DASHED)
    REGION = Pen(IGNORED, 1)
    """A crowd region or a difficult object. Only its corners are drawn."""
    IGNORED = Pen(IGNORED, 2, DOTTED)
    """A kept box that is neither TP nor FP."""
    TRUTH = Pen(TRUTH, 1, DASHED)
    SUPPRESSED = Pen(PILE_COLOURS[0], 1)
    """It has the hue of the box that suppressed it."""
    LOW = Pen(LOW_SCORE, 1, DOTTED)
    """Dropped before NMS, as for a low score."""
    CANDIDATE = Pen(SUBJECT, 1)
    """Before NMS, or beside the object that it missed."""
    SHARED = Pen("#c9ced6", 1)
    """Kept by both sides of a comparison."""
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


def on_light(colour: str) -> str:
    """Return the shade of a box's colour that stands out on a light ground."""
    hue, saturation, _ = colorsys.rgb_to_hsv(*rgb(colour))
    darker = colorsys.hsv_to_rgb(hue, min(2 * saturation, 1), 160)
    return _ON_LIGHT.get(colour, "#" + bytes(map(round, darker)).hex())
