"""Generated rotated boxes, and their overlaps by other means than ours."""

import numpy as np
import shapely

from nmsviewer.model.geometry import to_corners


def rotated_boxes(random, count, side=120):
    """cx cy w h angle, in loose piles."""
    piles = random.uniform([0, 0, 15, 4, -7], [side, side, 45, 14, 7], (count // 4 + 1, 5))
    return random.choice(piles, count) + random.uniform(-1, 1, (count, 5)) * [3, 3, 3, 2, 0.2]


def awkward_corners(random, count):
    """Boxes on a grid that share sides and corners, slivers, lines, points and trapezoids."""
    boxes = np.column_stack(
        [
            random.integers(0, 4, (count, 2)),
            random.choice([0, 2, 4, 6], count, p=[0.1, 0.3, 0.3, 0.3]),
            random.choice([0, 2**-10, 2, 4], count, p=[0.1, 0.2, 0.4, 0.3]),
            random.choice([0, 0, np.pi / 2, np.pi / 4, np.pi, 1e-9, 0.3], count),
        ]
    )
    corners = to_corners(boxes)
    corners[::5, 0] = (corners[::5, 0] + corners[::5, 1]) / 2
    corners[::7, 3] = corners[::7, 2]
    corners[::2] = corners[::2, ::-1]
    return corners


def overlap_matrix(a, b, kind="iou", within=None):
    if kind == "probiou":
        return _probiou(a, b)
    a, b = (shapely.convex_hull(shapely.multipoints(corners)) for corners in (a, b))
    if kind == "hull":
        a, b = shapely.envelope(a), shapely.envelope(b)
    if within:
        a, b = (shapely.intersection(each, shapely.box(0, 0, *within)) for each in (a, b))
    shared = np.zeros((len(a), len(b)))
    i, j = shapely.STRtree(b).query(a)
    shared[i, j] = shapely.area(shapely.intersection(a[i], b[j], grid_size=1e-11))
    area_a, area_b = shapely.area(a)[:, None], shapely.area(b)
    whole = np.minimum(area_a, area_b) if kind == "ios" else area_a + area_b - shared
    return np.divide(shared, whole, out=np.zeros_like(shared), where=whole > 1e-12)


def _probiou(a, b):
    """From the Bhattacharyya distance, in matrices."""

    def covariance(corners):
        sides = corners[:, 1:3] - corners[:, :2]
        return sides.transpose(0, 2, 1) @ sides / 12

    of_a, of_b = covariance(a)[:, None], covariance(b)[None]
    mean, gap, det = (of_a + of_b) / 2, a.mean(axis=1)[:, None] - b.mean(axis=1), np.linalg.det
    distance = np.einsum("abi,abij,abj->ab", gap, np.linalg.inv(mean), gap) / 8
    distance += np.log(det(mean) / np.sqrt(det(of_a) * det(of_b))) / 2
    return 1 - np.sqrt((1 - np.exp(-distance)).clip(0))
