"""Holding BLAS to one thread."""

from threadpoolctl import threadpool_info, threadpool_limits

from polytome.chunks.threads import _blas, serial_blas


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
