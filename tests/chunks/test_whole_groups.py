"""Absorbed effects, matched sets and two-way clusters, from files in parts and on Dask."""

import dask.dataframe as dd
import pytest
from models.fixed_effects.panels import assert_same_slopes, panel, quietly
from pandas.testing import assert_frame_equal

import polytome as pt

DATA = panel().assign(rare=lambda rows: (rows["count"] == 0) & (rows.index % 9 == 0))
# One part has no rows that the fits can use.
PARTS = [DATA[DATA.person <= 9], DATA[DATA.person > 9], DATA[:1].assign(person=999)]
FITS = {
    "linear": (pt.linear, "score ~ x + f + trait", {"absorb": "person", "cluster": ["person", "firm"]}),
    "separated": (pt.poisson, "count ~ x + rare", {"absorb": "person", "cluster": "year"}),
    "negbin": (pt.negbin, "count ~ x", {"absorb": "person:f"}),
    "matched": (pt.conditional_logit, "event ~ x + f", {"group": "person"}),
    "two-way": (pt.binary, "event ~ x", {"cluster": ["firm", "year"]}),
}


def fit(name, data, **more):
    function, formula, options = FITS[name]
    return quietly(function, formula, data, **options | more)


@pytest.fixture
def folder(tmp_path):
    for number, part in enumerate(PARTS):
        part.to_parquet(tmp_path / f"{number}.parquet", index=False)
    return tmp_path


@pytest.mark.parametrize("name", FITS)
def test_streamed(name, folder):
    streamed, whole = fit(name, folder, memory=1), fit(name, folder)
    assert not streamed._fitted.sample.chunks.in_memory
    assert_same_slopes(streamed, whole)
    assert str(streamed) == str(whole)
    if name == "linear":
        found, wanted = (each.absorbed_effects().set_index("level").estimate.sort_index() for each in (streamed, whole))
        assert_frame_equal(found.to_frame(), wanted.to_frame())


@pytest.mark.parametrize("name", ["separated", "matched"])
def test_dask(name, folder, client):
    assert_same_slopes(fit(name, dd.from_map(lambda part: part, PARTS, meta=DATA[:0])), fit(name, folder))


def test_parts_have_to_hold_whole_groups(folder):
    with pytest.raises(pt.DataError, match="split the data by 'firm'"):
        fit("linear", folder, memory=1, absorb="firm")
    with pytest.raises(pt.OptionError, match="absorb the largest factor alone"):
        fit("linear", folder, memory=1, absorb=["person", "year"])
