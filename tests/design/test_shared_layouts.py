"""Fits of one formula share what does not depend on the rows. None may see another's data."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt
from polytome.design.numbering import numbering_of
from polytome.design.placement import placement_of
from polytome.models.parameters import equations_of


def variants(rows):
    """Tables with the same columns, which differ in each way that the layout depends on."""
    rng = np.random.default_rng(rows)
    data = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows), "f": rng.choice(list("abc"), rows)})
    data["y"] = rng.integers(3, size=rows)
    return [
        data,
        data.assign(f=data.f.str.upper()),
        data.assign(f=rng.choice(list("abcd"), rows)),
        data.assign(f=rng.normal(size=rows)),
        data.assign(z=2 * data.x),
        data.assign(z=data.z > 0, x=data.x * 100 + 7),
        data.assign(y=2 - data.y),
        data.assign(y=rng.integers(4, size=rows)),
    ]


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
@pytest.mark.parametrize("rows", [300, 12_000])
@pytest.mark.parametrize("model", [pt.multinomial, pt.ordered, pt.poisson])
def test_a_fit_does_not_depend_on_earlier_ones(model, rows):
    tables = variants(rows)
    in_turn = [model("y ~ z + x * f", data) for data in tables]
    for data, found in zip(tables, in_turn, strict=True):
        for shared in (numbering_of, placement_of, equations_of):
            shared.cache_clear()
        pd.testing.assert_frame_equal(found.coef(), model("y ~ z + x * f", data).coef(), check_exact=True)


def test_editing_a_table_changes_no_later_one():
    fit = pt.linear("y ~ x + f", variants(300)[0])
    edited = fit.coef()
    edited.loc[0, ["term", "status"]] = "edited"
    assert list(fit.coef().loc[0, ["term", "status"]]) == ["Intercept", "ok"]
