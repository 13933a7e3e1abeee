"""The reported parameters of a family that is not linear in its predictors.

Inside, the columns are centred. Moving back to the user's origin then multiplies parameters by each other, so each
row is given by its tangent at the estimates, which is the delta method.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array, issparse

from polytome.arrays import Floats
from polytome.design.encoding import SPARSE_FROM, Design
from polytome.design.numbering import INTERCEPT
from polytome.families.origin import AtOrigin
from polytome.linalg.forms import dense, scaled_rows, stacked
from polytome.models.parameters import Layout, Parameters, ReportedRows

T = TypeVar("T")


def origin_forms(layout: Layout, design: Design) -> Floats:
    """The predictors (M, size) of a row in which each of the user's columns is zero."""
    constant = dense(design.to_user(len(layout.features) >= SPARSE_FROM)[[0]])[0]
    return layout.loadings[:, layout.equations] * constant[layout.features]


def curved_parameters(
    linear: Parameters, blocks: Sequence[ReportedRows], design: Design, origin: Floats, at: AtOrigin, theta: Floats
) -> Parameters:
    """The formula's slopes, the family's constants, and the slopes of further equations. `linear` reports `blocks`."""
    features = np.concatenate([block.features for block in blocks])
    in_formula = np.isin(features, design.schema.parts[0].features)
    main, further = np.flatnonzero(in_formula & (features > 0)), np.flatnonzero(~in_formula)
    constants = at.constants

    slopes = linear.loadings[main] @ theta
    through_unit = (slopes[:, None], (at.unit_gradient @ origin)[None])
    left, right = map(csr_array, through_unit) if issparse(linear.loadings) else through_unit
    of_slopes = scaled_rows(linear.loadings[main], np.full(len(main), at.unit)) + left @ right
    of_constants = np.array([constant.gradient for constant in constants]) @ origin
    loadings = stacked([of_slopes, of_constants, linear.loadings[further]])
    values = np.concatenate([at.unit * slopes, [each.value for each in constants], linear.loadings[further] @ theta])

    def spliced(own: Sequence[T], of_constants: Sequence[T]) -> list[T]:
        return [*(own[row] for row in main.tolist()), *of_constants, *(own[row] for row in further.tolist())]

    roles = spliced(linear.roles, [constant.role for constant in constants])
    if at.unit_gradient.any():
        roles[: len(main)] = [replace(role, linear=False) for role in roles[: len(main)]]
    return Parameters(
        spliced(linear.equations, [constant.equation for constant in constants]),
        spliced(linear.names, [constant.name or INTERCEPT for constant in constants]),
        spliced(linear.terms, [None if constant.name else INTERCEPT for constant in constants]),
        roles,
        loadings,
        np.array(spliced(linear.aliased.tolist(), [False] * len(constants))),
        np.where([role.linear for role in roles], 0.0, values - loadings @ theta),
        stacked([linear.loadings[main], of_constants, linear.loadings[further]]),
    )
