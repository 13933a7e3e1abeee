import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models.choice.markets import fit_model, market, same_fit

import polytome as pt
from polytome.chunks.base import InMemory
from polytome.design import units
from polytome.readers.frames import open_source
from polytome.readers.source import Source

DATA = market(120, turns=4, sd=1.0, lam=0.6)
KINDS = ["conditional", "nested", "mixed"]


class Parts(Source):
    """A source with a chunk for each frame."""

    def __init__(self, frames):
        self.sources = [open_source(frame) for frame in frames]
        self.names = self.sources[0].names

    def load(self, names):
        raise AssertionError("All rows were loaded at once.")

    def chunks(self, columns, memory, together):
        return InMemory([source.load(columns) for source in self.sources])


@settings(derandomize=True, max_examples=9, deadline=None)
@given(st.sampled_from(KINDS), st.integers(2, 5), st.integers(0, 99))
def test_any_chunking_of_whole_people_gives_the_same_fit(kind, count, seed):
    homes = np.random.default_rng(seed).integers(1, count + 1, 120)[DATA.person]
    parts = Parts([DATA[homes == home] for home in range(count + 1)])
    whole, chunked = (fit_model(kind, data, cluster="town") for data in (DATA, parts))
    same_fit(whole, chunked)
    for ask in (lambda fit: fit.shares(remove="ox"), lambda fit: fit.elasticities("price")):
        np.testing.assert_allclose(ask(chunked).std_error, ask(whole).std_error, rtol=1e-5)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_set_or_person_in_two_chunks_is_named(as_text, monkeypatch):
    monkeypatch.setattr(units, "_MOST_KEYS", 50)
    data = DATA.assign(set="s" + DATA.set.astype(str)) if as_text else DATA
    cut = np.flatnonzero(DATA.set == 41)[0]
    with pytest.raises(pt.DataError, match=r"set = s?41 lie in more than one.*whole choice sets"):
        fit_model("conditional", Parts([data[: cut + 1], data[cut + 1 :]]))
    with pytest.raises(pt.DataError, match=r"person = 10 lie in more than one.*whole people"):
        fit_model("mixed", Parts([data[:cut], data[cut:]]))


@pytest.mark.parametrize("kind", KINDS)
def test_streamed_files(kind, tmp_path):
    for part, rows in DATA.groupby(DATA.person % 3):
        rows.to_parquet(tmp_path / f"{part}.parquet")
    fit, whole = fit_model(kind, tmp_path, memory="20KB"), fit_model(kind, DATA)
    assert not fit._fitted.sample.chunks.in_memory
    same_fit(whole, fit)
    np.testing.assert_allclose(fit.stats(), whole.stats(), rtol=1e-6)


def test_a_dask_cluster():
    distributed, frames = pytest.importorskip("distributed"), pytest.importorskip("dask.dataframe")
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(2, 1, silence_logs=50, **local) as cluster, distributed.Client(cluster):
        data = frames.from_map(lambda part: DATA[DATA.person % 3 == part], range(3))
        for kind in ("nested", "mixed"):
            fit, whole = fit_model(kind, data, cluster="town"), fit_model(kind, DATA, cluster="town")
            same_fit(whole, fit)
        for ask in (lambda fit: fit.shares(at={"price": {"ox": 2}}), lambda fit: fit.elasticities("price")):
            np.testing.assert_allclose(ask(fit).estimate, ask(whole).estimate, rtol=1e-5)
