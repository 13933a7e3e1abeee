"""Each kind of variance says what it is, and what it makes invalid."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt
from polytome.engine.variance.base import Procedure

ROWS = np.arange(120)
FRAME = pd.DataFrame({"y": np.sin(ROWS), "x": np.cos(ROWS / 3), "town": ROWS % 12, "area": ROWS % 2, "w": 1 + ROWS % 5})
CRITERIA = {Procedure.INFORMATION_CRITERIA}


@pytest.mark.parametrize(
    ("options", "description", "valid"),
    [
        ({}, "model-based; t tests on 118 degrees of freedom", set(Procedure)),
        ({"vcov": "HC3"}, "robust (HC3); t tests on 118 degrees of freedom", {*CRITERIA, Procedure.GOODNESS_OF_FIT}),
        ({"cluster": "town"}, "clustered by town; 12 clusters, t tests on 11 degrees of freedom", CRITERIA),
        (
            {"cluster": "town", "strata": "area"},
            "design-based; 2 strata (area), 12 PSUs (town), t tests on 10 design degrees of freedom",
            CRITERIA,
        ),
        (
            {"weights": "w", "weight_type": "sampling", "vcov": "HC0"},
            "robust (HC0); t tests on 118 degrees of freedom",
            set(),
        ),
    ],
)
def test_description_and_valid_procedures(options, description, valid):
    variance = pt.linear("y ~ x", FRAME, **options)._fitted.variance
    assert variance.description == description
    assert set(filter(variance.allows, Procedure)) == valid
