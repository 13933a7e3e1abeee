"""The part of a model file that only a multinomial probit has."""

from dataclasses import replace

from polytome.arrays import Floats
from polytome.engine.integration.draws import checked_draws
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.probit.errors import MOST_ALTERNATIVES, Errors
from polytome.models.choice.probit.model import ProbitModel
from polytome.models.choice.probit.plan import as_probit
from polytome.storage.facts import Entry, Facts


def error_facts(model: ProbitModel) -> Facts:
    errors = model.errors
    assert errors is not None
    return {"base": model.outcomes[errors.base], "noise": errors.noise, "draws": errors.draws, "guide": errors.guide}


def read_probit(facts: Entry, model: ChoiceModel, theta: Floats) -> ProbitModel:
    noise, draws = facts["noise"].number(), checked_draws(facts["draws"].whole())
    guide = tuple(facts["guide"].numbers())
    if len(guide) != len(model.features) or not (
        1 < len(model.outcomes) <= MOST_ALTERNATIVES and 0 < noise < 1 and draws >= 0
    ):
        raise ValueError("its probit has impossible errors")
    base = model.outcomes.index(facts["base"].text())
    errors = Errors(len(model.outcomes), base, noise, draws, model.options.seed, guide)
    return as_probit(replace(model, estimates=theta), errors)
