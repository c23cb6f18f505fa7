"""The middle of the Tune workspace."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from nmsviewer.gui.panels.panel import Deferred
from nmsviewer.gui.state.store import State
from nmsviewer.gui.tune.counts import CountsPanel
from nmsviewer.gui.tune.heat import HeatPanel
from nmsviewer.gui.tune.models import ModelsPanel
from nmsviewer.gui.tune.tables import ClassMetrics, ProtocolMetrics, Variants
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import SaveTable


def tune_pages(state: State, save: SaveTable, ask_for_model: Callable[..., None]) -> QWidget:
    """Return the plots and the tables, as tabs. `save` writes a table as CSV."""
    pages: dict[str, Callable[[], QWidget]] = {
        "Heat Map": partial(HeatPanel, state),
        "Counts": partial(CountsPanel, state),
        "By Class": partial(ClassMetrics, state, save),
        "AP and AR": partial(ProtocolMetrics, state, save),
        "Variants": partial(Variants, state, save),
        "Models": partial(ModelsPanel, state, save, ask_for_model),
    }
    return ui.tabs("tuning pages", {title: Deferred(build) for title, build in pages.items()})
