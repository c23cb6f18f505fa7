from pathlib import Path

import pytest


@pytest.fixture
def opened(monkeypatch):
    """A list that gets each path as it is opened."""
    paths, open_path = [], Path.open

    def noting(path, *arguments, **options):
        paths.append(path)
        return open_path(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", noting)
    return paths
