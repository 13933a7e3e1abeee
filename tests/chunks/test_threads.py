"""Holding BLAS to one thread, and sums over blocks on several."""

import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from polytome.chunks.threads import _blas, serial_blas, sum_blocks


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
