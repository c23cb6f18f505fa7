"""A lesson's drawing as SVG."""

from nmsviewer.lessons import draw_svg

__all__ = ["draw_svg"]
