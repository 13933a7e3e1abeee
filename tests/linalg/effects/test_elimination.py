"""The elimination of nested and crossed effects, against dense algebra."""

import numpy as np
import pytest

from polytome.linalg.effects import pattern as patterns
from polytome.linalg.effects.arrangement import EffectCodes, arrange, independent_pieces
from polytome.linalg.effects.elimination import Elimination
from polytome.linalg.effects.pattern import Pattern

ROWS = 300


def factor(codes, width=1):
    distinct, codes = np.unique(codes, return_inverse=True)
    return EffectCodes(codes, len(distinct), width)


def designs():
    rng = np.random.default_rng(0)
    pupil, item, rater = rng.integers(0, 60, ROWS), rng.integers(0, 7, ROWS), rng.integers(0, 140, ROWS)
    return {
        "one": [factor(pupil, 3)],
        "nested": [factor(pupil // 12, 2), factor(pupil), factor(pupil // 4, 2)],
        "crossed": [factor(item, 2), factor(pupil, 2)],
        "both": [factor(pupil // 12), factor(item, 2), factor(pupil, 3), factor(pupil // 4, 2), factor(rater)],
        "interaction": [factor(pupil), factor(item), factor(pupil * 7 + item)],
    }


@pytest.mark.parametrize("dense_share", [None, 0, 2])
@pytest.mark.parametrize("name", designs())
def test_it_agrees_with_dense_algebra(name, dense_share, monkeypatch):
    if dense_share is not None:
        monkeypatch.setattr(patterns, "_ALWAYS_DENSE", 0)
        monkeypatch.setattr(patterns, "_DENSE_SHARE", dense_share)
        monkeypatch.setattr(patterns, "_DENSE_PRODUCT_SHARE", dense_share)
        monkeypatch.setattr(patterns, "_BLOCK_NUMBERS", 500)
    factors = designs()[name]
    arrangement = arrange(factors)
    (rows,) = independent_pieces(factors, arrangement, 10_000)
    nested, crossed = ([factors[i].take(rows) for i in side] for side in arrangement)
    pattern = Pattern(nested, crossed)
    rng = np.random.default_rng(1)
    values = rng.normal(size=pattern.places.shape)
    design = np.zeros((ROWS, pattern.size))
    design[np.arange(ROWS), pattern.places] = values
    matrix = np.eye(pattern.size) + design.T @ design
    inverse, vectors = np.linalg.inv(matrix), rng.normal(size=(2, pattern.size))

    elimination = Elimination(pattern, values[:, None] * values)
    assert elimination.log_det == pytest.approx(np.linalg.slogdet(matrix)[1])
    np.testing.assert_allclose(elimination.solve(vectors), vectors @ inverse, atol=1e-11)
    np.testing.assert_allclose(elimination.row_inverses(), inverse[pattern.places[:, None], pattern.places], atol=1e-11)


def test_the_chain_with_the_most_effects_is_eliminated():
    assert arrange(designs()["both"]) == ((2, 3, 0), (1, 4))
    assert arrange(designs()["interaction"]) == ((2, 0), (1,))


def test_factors_that_are_crossed_only_within_schools_fall_into_pieces():
    rng = np.random.default_rng(2)
    school = rng.integers(0, 200, 20_000)
    factors = [factor(school * 20 + rng.integers(0, 20, 20_000)), factor(school * 8 + rng.integers(0, 8, 20_000))]
    pieces = independent_pieces(factors, arrange(factors), 50_000)
    assert np.array_equal(np.sort(np.concatenate(pieces)), np.arange(20_000))
    assert len(pieces) > 4
    assert sum(len(set(school[rows])) for rows in pieces) == 200
