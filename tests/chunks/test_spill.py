"""The temporary files of a streamed fit, and its progress line."""

import gc
import os
import pickle
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from chunks.cases import assert_same, cut, fit_case, in_memory, survey, write_parts

import polytome as pt
from polytome.chunks import progress
from polytome.chunks.disk import Spilled


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def open_in(folder):
    files = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):  # Another thread can close a file while they are listed.
            if link.readlink().is_relative_to(folder):
                files.append(link.stat())
    return files


@pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")
def test_files_are_private_nameless_and_freed(tmp_path, scratch):
    write_parts(tmp_path, cut(survey(), [300]), "csv")
    fit = fit_case("multinomial", tmp_path, memory=1)
    assert not os.listdir(scratch)  # noqa: PTH208
    assert {stat.S_IMODE(file.st_mode) for file in open_in(scratch)} == {0o600}
    del fit
    with pytest.raises(pt.DataError):
        pt.poisson("x ~ z", tmp_path, memory=1)
    gc.collect()
    assert not open_in(scratch)


def test_no_array_is_written_twice():
    first = Spilled([np.arange(100_000.0)], lambda: None)
    second = first.map(lambda values: (values[10:], np.broadcast_to(1.0, (1, 100_000))))
    assert sum(len(file.map) for file in second.files) < 802_000
    del first
    assert second.reduce(lambda pair: (pair[0][0], pair[1].sum())) == (10, 100_000)


@pytest.mark.parametrize("threads", [1, 3])
def test_large_arrays_are_shared_among_writers(monkeypatch, threads):
    monkeypatch.setattr("polytome.chunks.disk.thread_count", lambda: threads)
    rng = np.random.default_rng(0)
    items = [[rng.random(size) for size in (40_001, 0, 7, 90_000, 30_000, 50_000)] for _ in range(5)]
    spilled = Spilled(items, lambda: None)
    assert len(spilled.files) == threads
    for found, item in zip(spilled.results(np.concatenate), items, strict=True):
        np.testing.assert_array_equal(found, np.concatenate(item))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk(tmp_path, monkeypatch):
    write_parts(tmp_path, [survey()])
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("wb", buffering=0))  # noqa: SIM115
    with pytest.raises(pt.LimitError, match=r"No space left.*TMPDIR"):
        fit_case("multinomial", tmp_path, memory=1)
    # A large array is written by another thread.
    with pytest.raises(pt.LimitError, match="No space left"):
        Spilled([np.arange(100_000.0)], lambda: None)


def test_a_streamed_fit_pickles_without_its_rows(tmp_path):
    fit = fit_case("survey", write_parts(tmp_path, [survey()]), memory=1)
    copy = pickle.loads(pickle.dumps(fit))
    assert copy._fitted.sample is None
    assert_same(copy, in_memory("survey"))


@pytest.mark.parametrize(("terminal", "delay"), [(True, 0), (True, 3600), (False, 0)])
def test_progress_is_for_long_fits_on_a_terminal(capsys, monkeypatch, terminal, delay):
    monkeypatch.setattr(progress, "DELAY", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    fit_case("multinomial", survey().dropna().head(500))
    out, error = capsys.readouterr()
    assert not out
    assert "Pass 1: 500 rows, log-likelihood -" in error if terminal and not delay else not error


def test_a_fit_in_memory_pickles_with_its_rows():
    copy = pickle.loads(pickle.dumps(in_memory("survey")))
    assert copy._fitted.sample.tables.reduce(len) == copy.nobs
