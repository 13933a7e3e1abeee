import gc
import os

import pytest

# The tests run side by side, and start many processes. In each, idle threads of BLAS would spin on the others' cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Small fits make many objects and few cycles, and each full collection walks every library that the tests import.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture
def wide_from(monkeypatch):
    """Sets the number of levels from which a factor is kept apart. Fits of one formula share that decision."""
    from polytome.design.placement import placement_of

    def change(levels):
        monkeypatch.setattr("polytome.design.matrix._WIDE", levels)
        placement_of.cache_clear()

    yield change
    placement_of.cache_clear()
