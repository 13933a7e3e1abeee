"""A latent class logit's classes: their shares, each person's chances of being in them, and how many there are."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import entr

from polytome.arrays import Floats
from polytome.engine.likelihood import Chunk
from polytome.errors import ConvergenceError, OptionError
from polytome.inference.diagnostics.measures import criteria
from polytome.inference.estimates.joint import Linearised
from polytome.inference.estimates.pooled import over_imputations
from polytome.inference.estimates.scales import IntervalScale
from polytome.inference.estimates.table import EstimateTable
from polytome.inference.intervals import tidy
from polytome.inference.specific.narrowing import narrowed
from polytome.inference.specific.people import by_person, coefficients_by_person
from polytome.models.base import Model
from polytome.models.choice.latent.climb import check_limits, climb_latent
from polytome.models.choice.latent.degenerate import UnsupportedClassesError
from polytome.models.choice.latent.likelihood import weights_of
from polytome.models.choice.latent.model import LatentModel
from polytome.models.choice.latent.structure import Classes
from polytome.models.fitted import Fitted, sparing_blas

_COMPARED = ["classes", "parameters", "loglik", "aic", "bic", "entropy", "smallest_share", "starts", "reached", "note"]


def _latent(fitted: Fitted[Model], method: str) -> Fitted[LatentModel]:
    return narrowed(fitted, LatentModel, fitted.model.refusal(method, "latent class logits"))


def class_shares(fitted: Fitted[Model]) -> Linearised:
    """Each class's prior probability, averaged over the people fitted, whose own variables are taken as fixed."""
    model = _latent(fitted, "class_shares").model
    shares, estimates = model.classes.shares, model.estimates
    assert shares is not None and estimates is not None
    return Linearised(
        shares[:, 0] + shares[:, 1:] @ (fitted.estimate.theta - estimates), shares[:, 1:], fitted.variance
    )


@over_imputations
def class_share_estimates(fitted: Fitted[Model]) -> EstimateTable:
    shares = class_shares(fitted)
    keys = {"class": [str(number + 1) for number in range(len(shares.values))]}
    scale, about = IntervalScale(0.0, 1.0, None), {"df": fitted.variance.df}
    return EstimateTable(keys, shares, "class shares", "Shares of the classes", scale, about)


def _posteriors(fitted: Fitted[LatentModel], method: str) -> tuple[list[str], Floats]:
    likelihood, theta = fitted.model.likelihood, fitted.estimate.theta

    def posteriors(block: Chunk) -> Floats:
        return likelihood.by_class(theta, block).posteriors

    return by_person(fitted, method, lambda chunk: likelihood.joined(posteriors, chunk))


def posterior_table(fitted: Fitted[Model]) -> pd.DataFrame:
    people, posteriors = _posteriors(_latent(fitted, "class_probabilities"), "class_probabilities")
    columns = {f"class {number}": chances for number, chances in enumerate(posteriors, 1)}
    return tidy({"person": people, **columns}).assign(likeliest=posteriors.argmax(axis=0) + 1)


def person_table(fitted: Fitted[Model]) -> pd.DataFrame:
    """The mean and sd of each coefficient over the classes, as likely as the person's choices make them."""
    latent = _latent(fitted, "individual_coefficients")
    model, parameters = latent.model, latent.model.parameters
    people, posteriors = _posteriors(latent, "individual_coefficients")
    values = np.where(parameters.aliased, np.nan, latent.estimate.values(parameters.loadings))
    tastes = values[: len(posteriors) * len(model.labels)].reshape(len(posteriors), -1, 1)
    with np.errstate(invalid="ignore"):
        means = (posteriors[:, None] * tastes).sum(axis=0)
        spreads = np.sqrt((posteriors[:, None] * (tastes - means) ** 2).sum(axis=0))
    return coefficients_by_person(people, [label.text for label in model.labels.values()], means, spreads)


@sparing_blas
def comparison_table(fitted: Fitted[Model], classes: int | None) -> pd.DataFrame:
    latent = _latent(fitted, "compare_classes")
    if latent.model.options.fixed:
        raise OptionError("`fixed` is about the classes of this fit alone. Fit it without, and compare those.")
    own, unstarted = latent.model.classes, replace(latent.model, options=replace(latent.model.options, start={}))
    most = classes or own.count + 1
    check_limits(replace(unstarted, classes=Classes(most)))
    models = [replace(unstarted, classes=Classes(count, own.starts)) for count in range(1, most + 1)]
    table = pd.DataFrame([_compared(latent, model) for model in models], columns=_COMPARED)
    table = table.astype({"starts": "Int64", "reached": "Int64", "note": "string"})
    table.attrs = {"title": "Numbers of classes compared", "keys": ["classes"]}
    return table


def _compared(own: Fitted[LatentModel], model: LatentModel) -> dict[str, float | str | None]:
    """A row of the table, from the fit's own rows and options."""
    sample, count = own.rows("compare_classes"), model.classes.count
    size = {"classes": count, "parameters": model.likelihood.size}
    fitted = own
    if count != own.model.classes.count:
        try:
            model, optimum = climb_latent(model, sample)
        except UnsupportedClassesError as error:
            return {**size, "note": error.finding}
        except ConvergenceError:
            return {**size, "note": "No start led to a maximum."}
        estimate = replace(own.estimate, theta=optimum.theta, limit=optimum.limit)
        loglik = model.full_loglik(own, optimum.value)
        fitted = replace(own, model=model, estimate=estimate, loglik=loglik, rank=model.likelihood.size)
    found, likelihood = fitted.model.classes, fitted.model.likelihood
    assert found.shares is not None

    def doubt(block: Chunk) -> Floats:
        weights = weights_of(block)
        entropies = entr(likelihood.by_class(fitted.estimate.theta, block).posteriors).sum(axis=0)
        return np.array([entropies @ weights, weights.sum()])

    entropy, people = sample.chunks.reduce(lambda chunk: likelihood.summed(doubt, chunk))
    return {
        **size,
        "loglik": fitted.loglik,
        **criteria(fitted),
        "entropy": 1 - entropy / (people * np.log(count)) if count > 1 else np.nan,
        "smallest_share": found.shares[:, 0].min(),
        "starts": found.tried,
        "reached": found.arrivals,
        "note": None if fitted.estimate.limit is None else "Separation: some estimates are infinite.",
    }
