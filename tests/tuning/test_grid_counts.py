import numpy as np
import pytest

from nmsviewer.evaluation import Run, evaluate
from nmsviewer.model import CLASS_MODES, METHODS, Settings
from nmsviewer.tuning.grid import Grid, grid_counts
from tests.diagnosis.misses import awkward_dataset, awkward_settings


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mode", CLASS_MODES)
def test_each_cell_is_what_evaluate_counts(method, mode):
    seed = [*f"{mode}{method}".encode()]
    dataset, settings = awkward_dataset(seed, images=6), awkward_settings(seed, method, mode)
    axis = Grid.coarse(dataset, settings).axis
    grid = Grid(settings, axis, np.array([0.2, 0.6]), np.array([0.02, 0.3, 0.55, 0.8]))
    counts = grid_counts(Run(dataset, grid.base), grid, np.arange(6) // 3, np.arange(3), "")
    for fold, half in enumerate([dataset.part(0, 3), dataset.part(3, 6)]):
        for cell in range(len(grid)):
            classes = evaluate(half, grid[cell]).per_class
            assert counts[fold, :, :, cell].tolist() == [[*classes["tp"]], [*classes["fp"]]]


def test_the_fine_grid_holds_every_hundredth_every_twentieth_and_the_current_values():
    grid = Grid.fine(awkward_dataset(0), Settings(score=0.123, iou=0.456))
    assert {*grid.scores} == {0.123, *(k / 100 for k in range(1, 100))}
    assert {*grid.values} == {0.456, *(k / 20 for k in range(1, 20))}
