"""Each route to a design's products gives what the expanded matrix gives."""

import numpy as np
import pytest

from polytome.design.matrix import Matrix, Storage

# Levels of the terms in each group. The last has a factor that is kept apart.
GROUPS = [(), ((3, 4),), ((40, 5),), ((3,), (6,)), ((2, 250),)]


def random_matrix(rng, rows, width, groups, with_multiplier):
    size = width + sum(levels - 1 for group in groups for levels in group)
    tables, start = [], width
    for group in groups:
        terms = []
        for levels, codes in zip(group, np.indices(group), strict=True):
            terms.append(np.array([size, *range(start, start + levels - 1)])[codes.ravel()])
            start += levels - 1
        tables.append(np.array(terms))
    dense = np.vstack([np.ones(rows), rng.normal(size=(width - 1, rows))])
    cells = tuple(rng.integers(table.shape[1], size=rows).astype(np.uint16) for table in tables)
    multipliers = tuple(rng.normal(size=rows) if with_multiplier else None for _ in tables)
    return Matrix(Storage(size, np.arange(width), tuple(tables)), dense, cells, multipliers)


@pytest.mark.parametrize("seed", range(60))
def test_products_against_the_expanded_matrix(seed):
    rng = np.random.default_rng(seed)
    groups = GROUPS[seed % len(GROUPS)]
    rows = rng.choice([0, 50, 3_000] if seed % len(GROUPS) == 4 else [0, 50, 3_000, 13_000])
    x = random_matrix(rng, rows, rng.choice([1, 6, 13, 19]), groups, rng.random() < 0.3)
    if groups and rng.random() < 0.3:
        x = x.take(np.argsort(x.cells[0]))
    storage, full = x.storage, x.expanded()
    weights = rng.uniform(rng.choice([-1, 0]), 1, (rng.choice([1, 1, 3, 12]), rows))
    coefficients = rng.normal(size=(len(weights), storage.size))

    np.testing.assert_allclose(x.times(storage.spread(coefficients)), coefficients @ full, atol=1e-10)
    np.testing.assert_allclose(storage.collect(x.sums(weights)), weights @ full.T, atol=1e-9)
    wanted = np.array([(full * row) @ full.T for row in weights])
    np.testing.assert_allclose(storage.collect_cross(x.cross_sums(weights)), wanted, atol=1e-9)
    np.testing.assert_allclose(np.asarray(storage.collect_compactly(x.cross_sums(weights[:1]))), wanted[0], atol=1e-9)
    np.testing.assert_allclose(storage.collect_cross(x.cross_sums(weights, single=True)), wanted, atol=2e-6 * rows)


def test_a_sum_that_overflows_spoils_only_its_own_features():
    x = random_matrix(np.random.default_rng(0), 50, 2, ((3,),), False)
    values = np.where(x.cells[0] == 1, np.inf, 1.0)[None]
    with np.errstate(invalid="ignore"):
        sums = x.storage.collect(x.sums(values))[0]
    assert sums[2] == np.inf
    assert sums[3] == np.count_nonzero(x.cells[0] == 2)
