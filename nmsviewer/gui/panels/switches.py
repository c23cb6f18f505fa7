"""What the canvas shows: Before, Both or After, a side of a comparison, and the legend's layers."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton

from nmsviewer.gui.canvas.legend import KINDS, SWATCH, legend_of, swatch
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui

STAGES = {
    "before": ("Before", "Before NMS: every box that passes the score (1)"),
    "both": ("Both", "The kept boxes, each over the pile that it suppressed (2)"),
    "after": ("After", "After NMS: only the kept boxes (3)"),
}
SIDES = {
    "A": ("A", "The baseline alone. X flips between A and B."),
    "difference": ("Difference", "What only A or only B keeps (Shift+X)"),
    "B": ("B", "The side that the controls change. X flips between A and B."),
    "apart": ("Side by Side", "The kept boxes of A and of B, with one zoom"),
}


def stage_of(now: Snapshot) -> str:
    """Return which of `STAGES` the layers amount to."""
    return "before" if now.layers.before else "both" if now.layers.suppressed else "after"


def show_stage(state: State, stage: str) -> None:
    """Show one of `STAGES`. The difference between two sides has none, so that gives way to B."""
    now = state.now
    layers = replace(now.layers, kept=stage != "before", suppressed=stage != "after")
    state.set(layers=layers, side="B" if now.shows_difference else now.side)


def show_layer(state: State, name: str, shown: bool) -> None:
    """Switch one field of `Layers` on or off."""
    state.set(layers=replace(state.now.layers, **{name: shown}))


class Legend(Panel):
    """A switch for each kind of box in the image on show, with its look and its count."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._switches = {name: self._switch(name) for name in KINDS}
        self._looks: dict[str, object] = {}
        self.setLayout(ui.row(*self._switches.values(), ui.STRETCH, spacing=4))
        self.setMinimumHeight(self._switches["kept"].sizeHint().height())
        self.follow(self._show, "result", "current", "layers", "side", "theme")

    def _switch(self, name: str) -> QPushButton:
        def toggle() -> None:
            show_layer(self.state, name, button.isChecked())

        button = ui.button(f"show {name}", f"Show {KINDS[name].words}", toggle, role="legend")
        button.setIconSize(SWATCH)
        button.setCheckable(True)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setMinimumWidth(2 * SWATCH.width())
        return button

    def _show(self, now: Snapshot) -> None:
        result = now.result
        fits = result is not None and result.dataset.classes == now.dataset.classes
        entries = legend_of(result, now) if result and fits else {}
        is_current = result is not None and result.dataset is now.current
        self.setEnabled(now.scene is not None or now.between_frames or is_current)
        for name, switch in self._switches.items():
            switch.setVisible(name in entries)
            switch.setChecked(getattr(now.layers, name))
            if entry := entries.get(name):
                switch.setText(entry.title)
                if self._looks.get(name) != (look := (entry.kind, now.light_ground)):
                    self._looks[name] = look
                    switch.setIcon(swatch(entry.kind, 2, light=now.light_ground))
                    switch.setToolTip(tooltip(f"{entry.kind.tip} Click to show or hide them."))
