"""How well a choice model predicts choices that it was not fitted on."""

from functools import partial

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.errors import DataError
from polytome.inference.diagnostics.measures import Measures
from polytome.inference.effects.population import new_rows
from polytome.inference.effects.variables import outcome_columns, predictor_columns
from polytome.inference.specific.choices import as_choices
from polytome.models.base import Model
from polytome.models.choice.prediction.predictor import ChoicePredictor
from polytome.models.fitted import Fitted
from polytome.models.prediction.rows import Rows

# Probabilities that agree to this share are tied.
_TIED = 1e-12


def held_out_measures(fitted: Fitted[Model], data: object) -> pd.Series:
    """With imputed data, the mean of each completion's measures."""
    each = [_measures(completion, own) for completion, own in fitted.analyses(data)]
    return Measures(pd.DataFrame(each).mean(skipna=False), name="value")


def _measures(fitted: Fitted[Model], data: object) -> dict[str, float]:
    choices = as_choices(fitted, "held_out")
    model, predictor = choices.model, choices.model.predictor(choices)
    rows = new_rows(choices, predictor, data, [*predictor_columns(model), *outcome_columns(model)])
    predictor = predictor.for_new_data(rows.view(lambda own: own.table))
    count, weight, loglik, equal, hits, chance, squares = rows.reduce(partial(_sums, predictor)).tolist()
    if not count:
        raise DataError("No choice set is complete and has a weight above zero. Give data with some that are.")
    return {
        "nobs": weight * fitted.weight_unit if fitted.weighting.by_frequency else count,
        "loglik": loglik * fitted.weight_unit,
        "loglik_equal_shares": equal * fitted.weight_unit,
        "mean_loglik": loglik / weight,
        "rho_squared": 1 - loglik / equal if equal else np.nan,
        "accuracy": hits / weight,
        "mean_probability": chance / weight,
        "brier": squares / weight,
    }


def _sums(predictor: ChoicePredictor, rows: Rows) -> Floats:
    """The number of sets, and then weighted sums over them. Alternatives that tie for the top share the hit."""
    if not rows.table.rows:
        return np.zeros(7)
    sets, model = predictor.choice_sets(rows), predictor.model
    codes, chosen = sets.sets.codes, model.chosen(sets.table)
    if (wrong := np.bincount(codes, chosen) != 1).any():
        faulty = model.identifiers.among(sets.table.columns).name_set(sets.table, sets.sets.first[wrong.argmax()])
        raise DataError(f"Exactly one alternative has to be chosen in {faulty}. Correct it, or leave it out.")
    chances = predictor.probabilities.by_row(sets)[0]
    own, top = np.bincount(codes, chances * chosen), np.zeros(len(wrong))
    with np.errstate(divide="ignore", invalid="ignore"):
        np.maximum.at(top, codes, chances)
        likeliest = chances >= (1 - _TIED) * top[codes]
        hits = np.bincount(codes, likeliest & chosen) / np.bincount(codes, likeliest)
        by_set = [np.log(own), -np.log(np.bincount(codes)), hits, own, np.bincount(codes, (chosen - chances) ** 2)]
    return np.append(len(own), np.array([np.ones(len(own)), *by_set]) @ sets.weights[sets.sets.first])
