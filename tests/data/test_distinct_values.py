"""Codes for a column's values, whether they are counted or hashed."""

import numpy as np
import pytest

from polytome.data.distinct import distinct_values, offsets_of


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16", "int32", "int64", "uint64", "float32", "float64"])
def test_against_sorting(kind):
    rng = np.random.default_rng(0)
    whole = np.iinfo(kind) if "int" in kind else np.iinfo("int32")
    for _ in range(60):
        span = min(int(rng.choice([2, 127, 128, 129, 255, 3000, 40_000])), whole.max - whole.min)
        low = [whole.min, whole.max - span, max(whole.min, -span // 2)][rng.integers(3)]
        values = rng.integers(low, low + span, int(rng.choice([1, 300, 50_000])), whole.dtype, True).astype(kind)
        if "float" in kind and rng.random() < 0.3:
            values[-1] += 0.5
        codes, distinct = distinct_values(values)
        expected, places = np.unique(values, return_inverse=True)
        np.testing.assert_array_equal(distinct, expected, strict=True)
        np.testing.assert_array_equal(codes, places)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64])
def test_offsets_give_the_values_back_at_either_end_of_their_type(dtype):
    limits, steps = np.iinfo(dtype), np.array([0, 200, 3, 200])
    for values in (limits.min + steps, limits.max - steps):
        codes, lowest, size = offsets_of(values.astype(dtype), 256)
        np.testing.assert_array_equal(lowest + np.arange(size)[codes], values)
        assert codes.min() >= 0
        assert offsets_of(values.astype(dtype), 200) is None
