"""Holding BLAS to one thread, and sums over blocks on several."""

import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import polytome as pt
from polytome.chunks.threads import _blas, serial_blas, sum_blocks
from polytome.linalg.cholesky import Solver


def blas_threads():
    own = {library.filepath for library in _blas().lib_controllers}
    return [library["num_threads"] for library in threadpool_info() if library["filepath"] in own]


def test_blas_has_one_thread_until_the_last_holder_gives_the_others_back():
    _blas()
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        with serial_blas():
            with serial_blas():
                pass
            assert blas_threads() == [1] * len(before)
        assert blas_threads() == before


@pytest.mark.parametrize(
    ("formula", "options", "method"),
    [
        ("y ~ x + z", {"penalty": "firth"}, "summary"),
        ("y ~ x + z", {}, "test_terms"),
        ("y ~ x + z + (1 | g)", {}, "unadjusted"),
        ("y ~ x + (1 | g)", {}, "test_variances"),
    ],
)
def test_what_follows_a_fit_solves_with_one_blas_thread_too(formula, options, method, monkeypatch):
    rng, rows = np.random.default_rng(0), 500 if "|" in formula else 2500
    data = {"x": rng.normal(size=rows), "z": rng.normal(size=rows), "g": rng.integers(0, 50, rows)}
    data["y"] = data["x"] + rng.normal(size=50)[data["g"]] + rng.logistic(size=rows) > 0
    fit, seen, solve = pt.binary(formula, data, **options), set(), Solver.solve

    def watched(solver, right):
        seen.update(library.num_threads for library in _blas().lib_controllers)
        return solve(solver, right)

    monkeypatch.setattr(Solver, "solve", watched)
    with threadpool_limits(2, user_api="blas"):
        getattr(fit, method)()
    assert seen == {1}


@pytest.mark.parametrize("threads", ["1", "2", "5"])
def test_blocks_are_added_in_order_and_the_first_error_is_raised(threads, monkeypatch):
    monkeypatch.setenv("POLYTOME_THREADS", threads)

    def listed(rows):
        time.sleep(0.01 * (rows.start == 20))
        return sum_blocks(lambda part: list(range(rows.start, rows.stop)[part]), rows.stop - rows.start, 2)

    def failing(rows):
        if rows.start >= 20:
            raise IndexError(listed(rows)[0])

    assert sum_blocks(listed, 100, 10) == list(range(100))
    with pytest.raises(IndexError, match=r"^20$"):
        sum_blocks(failing, 100, 10)
