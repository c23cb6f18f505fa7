"""The float64 geometry of rotated boxes inside kernels. A polygon is K x 2, wound either way.

K is 4, or more for a box that is clipped to its image.
The functions of two polygons are `Deferred`, so upright boxes do not wait for them to compile.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import float64

from nmsviewer.model import Array
from nmsviewer.runtime.jit import Deferred, inlined

LEAST_PROBIOU = 1e-7
"""Gaussians overlap at any distance, so a ProbIoU below this counts as 0."""
_ROUNDING = 1e-13
NO_POLYGONS = np.empty((0, 4, 2))
"""What a kernel is given as the corners of upright boxes."""


def _of_two_polygons(function: Callable[[Array, Array], Any]) -> Deferred:
    return Deferred(function, float64(float64[:, ::1], float64[:, ::1]))


@inlined
def polygon_area(polygon: Array) -> Any:
    """Return the area of a polygon."""
    x, y, twice = polygon[0, 0], polygon[0, 1], 0.0
    for k in range(2, len(polygon)):
        twice += (polygon[k - 1, 0] - x) * (polygon[k, 1] - y)
        twice -= (polygon[k - 1, 1] - y) * (polygon[k, 0] - x)
    return abs(twice) / 2


@inlined
def quadrilateral_area(corners: Array) -> Any:
    """Return the area within four corners, from its diagonals: quicker than `polygon_area`."""
    ux, uy = corners[2, 0] - corners[0, 0], corners[2, 1] - corners[0, 1]
    return abs(ux * (corners[3, 1] - corners[1, 1]) - uy * (corners[3, 0] - corners[1, 0])) / 2


@_of_two_polygons
def shared_area(a: Array, b: Array) -> Any:
    """Return the area that two polygons share.

    On a vertical line, the spans p..q and r..s share (|p − s| + |q − r| − |p − r| − |q − s|) / 2.
    So the area is a signed sum of the areas between each side of `a` and each side of `b`. No
    corner is tested for being inside, so sides that touch or coincide are no special case.
    """
    signed = unsigned = 0.0
    x1, y1 = a[len(a) - 1, 0], a[len(a) - 1, 1]
    for i in range(len(a)):
        x0, y0, x1, y1 = x1, y1, a[i, 0], a[i, 1]
        if x0 == x1:
            continue
        slope = (y1 - y0) / (x1 - x0)
        u1, v1 = b[len(b) - 1, 0], b[len(b) - 1, 1]
        for j in range(len(b)):
            u0, v0, u1, v1 = u1, v1, b[j, 0], b[j, 1]
            left, right = max(min(x0, x1), min(u0, u1)), min(max(x0, x1), max(u0, u1))
            if left < right:
                other_slope = (v1 - v0) / (u1 - u0)
                first = y0 - v0 + slope * (left - x0) - other_slope * (left - u0)
                last = y0 - v0 + slope * (right - x0) - other_slope * (right - u0)
                between = (right - left) * _mean_distance(first, last)
                signed += between if (x0 < x1) == (u0 < u1) else -between
                unsigned += between
    return abs(signed) / 2 if abs(signed) > _ROUNDING * unsigned else 0.0


@inlined
def _mean_distance(first: float, last: float) -> float:
    """Return the mean of |d|, as d runs evenly from `first` to `last`."""
    both = abs(first) + abs(last)
    return both / 2 + first * last / both if first * last < 0 else both / 2


@_of_two_polygons
def most_shared(a: Array, b: Array) -> Any:
    """Return an upper bound on the area two boxes share, by projecting both along a's sides."""
    ux, uy, vx, vy = a[1, 0] - a[0, 0], a[1, 1] - a[0, 1], a[2, 0] - a[1, 0], a[2, 1] - a[1, 1]
    skew = abs(ux * vy - uy * vx)
    return _shared_extent(a, b, ux, uy) * _shared_extent(a, b, vx, vy) / skew if skew else math.inf


@inlined
def _shared_extent(a: Array, b: Array, dx: float, dy: float) -> Any:
    a_low = b_low = math.inf
    a_high = b_high = -math.inf
    for k in range(4):
        of_a = dx * (a[k, 1] - a[0, 1]) - dy * (a[k, 0] - a[0, 0])
        of_b = dx * (b[k, 1] - a[0, 1]) - dy * (b[k, 0] - a[0, 0])
        a_low, a_high = min(a_low, of_a), max(a_high, of_a)
        b_low, b_high = min(b_low, of_b), max(b_high, of_b)
    return max(min(a_high, b_high) - max(a_low, b_low), 0.0)


@inlined
def gaussian(corners: Array) -> tuple[float, float, float, float, float]:
    """Return the mean x and y, their variances and their covariance, of a point in a rectangle."""
    x = (corners[0, 0] + corners[1, 0] + corners[2, 0] + corners[3, 0]) / 4
    y = (corners[0, 1] + corners[1, 1] + corners[2, 1] + corners[3, 1]) / 4
    xx = yy = xy = 0.0
    for k in range(4):
        dx, dy = corners[k, 0] - x, corners[k, 1] - y
        xx, yy, xy = xx + dx * dx, yy + dy * dy, xy + dx * dy
    return x, y, xx / 12, yy / 12, xy / 12


@_of_two_polygons
def probiou(a: Array, b: Array) -> float:
    """Return one less the Hellinger distance between the Gaussians of two boxes.

    Where they are too thin for float64 to hold the determinants, it is 1 if they are equal, else 0.
    """
    (ax, ay, axx, ayy, axy), (bx, by, bxx, byy, bxy) = gaussian(a), gaussian(b)
    dx, dy, xx, yy, xy = ax - bx, ay - by, axx + bxx, ayy + byy, axy + bxy
    spread = xx * yy - xy * xy
    apart = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (4 * spread)
    own = math.sqrt(max(axx * ayy - axy * axy, 0.0) * max(bxx * byy - bxy * bxy, 0.0))
    size = xx + yy
    if not (spread > 0 and polygon_area(a) * polygon_area(b) > _ROUNDING * size * size):
        same = (ax, ay, axx, ayy, axy) == (bx, by, bxx, byy, bxy)
        return 1.0 if same and polygon_area(a) == polygon_area(b) > 0 else 0.0
    value = 1 - math.sqrt(max(1 - math.exp(-apart) * math.sqrt(4 * own / spread), 0.0))
    return value if value > LEAST_PROBIOU else 0.0


def probiou_reach(least: float) -> float:
    """Return k: above a ProbIoU of `least`, centres are within k (σ₁ + σ₂) along each axis."""
    return 2.001 * math.sqrt(-math.log(1 - (1 - min(max(least, LEAST_PROBIOU), 0.999)) ** 2))
