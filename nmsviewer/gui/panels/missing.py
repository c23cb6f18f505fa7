"""Says which files of a project have gone, and offers to find each."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.opened import BASELINE
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import title_of
from nmsviewer.gui.widgets import ui
from nmsviewer.model.source import PATH_FIELDS


class MissingFiles(Panel):
    """A line for each missing file. `find` takes the name of its part, and `folder=`."""

    def __init__(self, state: State, find: Callable[..., None]) -> None:
        super().__init__(state)
        self.setProperty("role", "warning")
        self._texts, self._lines = {}, dict[str, QWidget]()
        for part in (*PATH_FIELDS, BASELINE):
            self._texts[part] = text = ui.ElidedLabel(f"missing {part}")
            file = ui.button(f"find {part}", "Find the File…", partial(find, part, folder=False))
            folder = ui.button(
                f"find {part} folder", "Find the Folder…", partial(find, part, folder=True)
            )
            buttons = [file] if part.endswith("names") else [file, folder]
            self._lines[part] = ui.holding(ui.row((text, 1), *buttons))
        self._problem = ui.label(wrap=True, name="missing problem")
        self.setLayout(ui.column(*self._lines.values(), self._problem, margin=6))
        state.watch(self._show, "missing", "workspace")

    def _show(self, now: Snapshot) -> None:
        paths = now.missing.paths if now.missing else {}
        for part, line in self._lines.items():
            line.setVisible(part in paths)
            self._texts[part].setText(f"{title_of(part)} not found: {paths.get(part)}")
        self._problem.setText(now.missing.problem if now.missing else "")
        self._problem.setVisible(bool(self._problem.text()))
        self.setVisible(bool(paths) and now.workspace != "learn")
