import numpy as np
import pandas as pd
import pytest

from polytome.design.outcomes.ranks import Standings
from polytome.design.units import Grouping

RANKS = {
    "small": lambda rng, rows: rng.integers(1, 5, rows).astype(float),
    "far apart": lambda rng, rows: rng.choice([-1.0, 1.0, 2.5, 999.0, 1e18], rows),
    "all distinct": lambda rng, rows: rng.normal(size=rows),
}


@pytest.mark.parametrize("rows", [1, 7, 300, 5000])
@pytest.mark.parametrize("kind", RANKS)
def test_standings_agree_with_pandas(kind, rows):
    rng = np.random.default_rng(rows)
    codes = pd.factorize(rng.integers(rows // 4 + 1, size=rows))[0]
    ranks = RANKS[kind](rng, rows)
    found = Standings.of(Grouping(codes, np.unique(codes, return_index=True)[1]), ranks)
    by_set = pd.Series(ranks).groupby(codes)
    assert np.array_equal(found.places, by_set.rank("min") - 1)
    assert np.array_equal(found.tied, by_set.rank("max") > by_set.rank("min"))
    assert np.array_equal(found.last, ranks == by_set.transform("max"))
