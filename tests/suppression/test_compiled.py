import numba.core.caching

from nmsviewer.suppression.compiled import kernel


def double(number):
    return 2 * number


def test_a_kernel_is_cached():
    assert kernel(double).stats.cache_path


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)
    compiled = kernel(double)
    assert (compiled(21), compiled.stats.cache_path) == (42, None)
