"""What every `Fit` method gives on every kept case. Run this file to record the named cases again."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.text import Text
from storage.saved_cases import CASES, data_of, fit_of

import polytome as pt

FOLDER = Path(__file__).with_name("outputs")
KEPT_ROWS = 6


def calls(case):
    """Each call by name, as a function of the fit."""
    data = data_of(case)
    x, group = ("cost", "party_size") if "group" in CASES[case][2] else ("x", "region")
    group = group if group in data else data.columns[-1]
    plain = "coef vcov contrasts stats confusion test_fit explain describe diagnose predict classify predictions"
    plain += " marginal_effects residuals test_terms test_combine test_parallel test_nests shares elasticities"
    plain += " individual_coefficients summary plot_coef plot_odds plot_fit plot_effects"
    return {
        **{name: lambda fit, name=name: getattr(fit, name)() for name in plain.split()},
        "totals": lambda fit: [fit.loglik, fit.nobs, fit.aic, fit.bic, fit.formula, *fit.outcomes, *fit.notes],
        "coef ratios": lambda fit: fit.coef(exponentiate=True, level=0.9),
        "rebase": lambda fit: fit.rebase(fit.outcomes[-1] if fit.outcomes else "none").coef(),
        "predict new": lambda fit: fit.predict(data.head(8)),
        "predict counts": lambda fit: fit.predict(kind="probability", counts=2),
        "predictions average": lambda fit: fit.predictions(at={}),
        "predictions at": lambda fit: fit.predictions(at={x: [0, 1]}, pairwise=True),
        "predictions by": lambda fit: fit.predictions(data, by=group),
        "predictions means": lambda fit: fit.predictions(at="means"),
        "predictions cumulative": lambda fit: fit.predictions(at={}, kind="cumulative"),
        "effects sd": lambda fit: fit.marginal_effects(x, change="sd"),
        "effects elasticity": lambda fit: fit.marginal_effects(x, change="elasticity"),
        "residuals pearson": lambda fit: fit.residuals("pearson"),
        "residuals deviance": lambda fit: fit.residuals("deviance"),
        "residuals quantile": lambda fit: fit.residuals("quantile"),
        "simulate": lambda fit: fit.simulate(seed=1),
        "wald": lambda fit: fit.wald(x),
        "linear_combination": lambda fit: fit.linear_combination(f"2 * {fit.vcov().index[1]}"),
        "test_terms wald": lambda fit: fit.test_terms("wald"),
        "test_iia": lambda fit: fit.test_iia("hausman"),
        "test_iia wald": lambda fit: fit.test_iia("wald"),
        "shares scaled": lambda fit: fit.shares(scale={x: {"air": 1.1}}, remove="bus"),
        "willingness_to_pay": lambda fit: fit.willingness_to_pay(x),
        "check_draws": lambda fit: fit.check_draws(100),
        "plot_predictions": lambda fit: fit.plot_predictions(x),
        "table": lambda fit: pt.table([fit]),
    }


def _cell(value):
    if isinstance(value, bool | np.bool_) or not isinstance(value, int | float | np.number):
        return None if value is None or value is pd.NA else str(value)
    return float(f"{value:.10g}") if np.isfinite(value) else str(float(value))


def _column(values):
    """The first cells, and a sum that depends on every number and on its place."""
    cells = [_cell(value) for value in values.head(KEPT_ROWS)]
    if len(values) <= KEPT_ROWS:
        return cells
    if pd.api.types.is_numeric_dtype(values):
        numbers = np.nan_to_num(values.to_numpy(float, na_value=np.nan), posinf=0, neginf=0)
        return [*cells, _cell(np.abs(numbers) @ np.linspace(1, 2, len(numbers)))]
    return [*cells, _cell(values.dropna().astype(str).str.len().sum())]


def digest(result):
    """A result as plain values, cut short where it is long."""
    if isinstance(result, pd.Series):
        result = result.to_frame(str(result.name))
    if isinstance(result, pd.DataFrame):
        kept = {str(name): _column(values) for name, values in list(result.items())[:14]}
        return {"shape": list(result.shape), "index": _column(result.index.to_series().astype(str)), **kept}
    if isinstance(result, Figure):
        return sorted({text.get_text() for text in result.findobj(Text) if any(map(str.isalpha, text.get_text()))})[:25]
    if isinstance(result, list):
        return [_cell(value) for value in result]
    return str(result).splitlines()[:60]


def outcome_of(call, fit):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pt.PolytomeWarning)
        try:
            return digest(call(fit))
        except pt.PolytomeError:
            return "refused"


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for case in sys.argv[1:] or CASES:
        found = {name: outcome_of(call, fit_of(case)) for name, call in calls(case).items()}
        lines = (f"{json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}" for name, value in found.items())
        (FOLDER / f"{case}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
