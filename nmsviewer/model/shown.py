"""The base of the results that print as tables, and show their plots in a notebook."""

from importlib import import_module


class ShowsItself:
    """A result that `nmsviewer.notebook.results` lays out. That is imported only to show one."""

    def __repr__(self) -> str:
        return str(import_module("nmsviewer.notebook.results").as_text(self))

    def _repr_html_(self) -> str:
        return str(import_module("nmsviewer.notebook.results").as_html(self))
