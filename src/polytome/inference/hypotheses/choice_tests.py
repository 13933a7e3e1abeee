"""Tests for choice models: irrelevant alternatives, and nests."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from polytome.arrays import Floats
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.variance.base import Procedure
from polytome.errors import ConvergenceError, OptionError
from polytome.inference.hypotheses import hausman
from polytome.inference.hypotheses.iia import check_options
from polytome.inference.hypotheses.result import lr_or_wald, verdict_table, wald_test
from polytome.models.choice.likelihoods.base import Terms, row_offsets
from polytome.models.choice.likelihoods.conditional import ConditionalLikelihood
from polytome.models.choice.model import ChoiceModel
from polytome.models.fitted import Fitted, once_per_fit
from polytome.models.significance import HypothesisTest, chi_squared, untestable


def _closed(dropped: int, chunk: Chunk) -> Chunk:
    """The sets without this alternative. One that chose it keeps no other, and so says nothing."""
    closed = (chunk.x.alternatives == dropped) | (chunk.y == dropped)
    closed[:, 0] = False
    return replace(chunk, x=replace(chunk.x, offset=np.where(closed, -np.inf, row_offsets(chunk))))


class _Both(ConditionalLikelihood):
    """The scores of the full fit and of the reduced one, side by side, for their joint sandwich."""

    def __init__(self, plain: ConditionalLikelihood, fits: tuple[hausman.Solution, ...], dropped: int) -> None:
        super().__init__(plain.storage, plain.features)
        self.plain, self.fits, self.dropped, self.size = plain, fits, dropped, 2 * plain.size

    def terms(self, theta: Floats, block: Chunk, information: bool) -> Terms:
        pairs = zip(self.fits, (block, _closed(self.dropped, block)), strict=True)
        parts = [self.plain.terms(fit.theta, fit.marked(own), False) for fit, own in pairs]
        return Terms(parts[0].values, np.concatenate([part.scores for part in parts]))


def iia_table(fitted: Fitted[ChoiceModel], method: str | None, replications: int, seed: int) -> Any:
    """Drop each alternative in turn, with the sets that chose it, and compare the fits on what both identify."""
    model, spec = fitted.model, fitted.model.specification
    if spec.model != "conditional_logit":
        instead = "`test_nests`" if model.options.nests else "`lr_test` against the conditional logit"
        raise OptionError(f"A {model.title.lower()} does not assume independent alternatives. See {instead}.")
    if method == "bootstrap":
        raise OptionError("A conditional logit has no bootstrap test. Use 'hausman', 'wald' or 'small-hsiao'.")
    check_options(fitted, method, replications, seed)
    method = method or ("hausman" if fitted.variance.allows(Procedure.LIKELIHOOD_RATIO) else "wald")
    sample, likelihood, same = fitted.rows("test_iia"), model.conditional, np.eye(fitted.rank)
    full = hausman.solve(likelihood, sample.chunks, sample.start if fitted.estimate.limit else fitted.estimate.theta)
    halves = hausman.halves(sample.chunks, seed) if method == "small-hsiao" else ()
    fits: Any = tuple(hausman.solve(likelihood, half, sample.start) for half in halves)

    def test(dropped: int) -> HypothesisTest:
        close = partial(_closed, dropped)
        start = sample.start if full.flat.size else full.theta
        reduced = hausman.solve(likelihood, sample.chunks.view(close), start, sample.pilot and sample.pilot.map(close))
        if method == "wald":
            both, inverse = (
                _Both(likelihood, (full, reduced), dropped),
                linalg.block_diag(full.inverse, reduced.inverse),
            )
            theta = np.concatenate([full.theta, reduced.theta])
            covariance = fitted.variance.sandwich(fitted.scores(both, theta, inverse, sample.chunks))
            return hausman.joint_wald(fitted, full, reduced, same, covariance)
        verdict = hausman.hausman(full, reduced, same)
        if halves and verdict.df:
            return hausman.small_hsiao(fits, likelihood, halves[1].map(close), same)
        return verdict

    verdicts = []
    for dropped in range(len(model.outcomes)):
        try:
            verdicts.append(test(dropped))
        except ConvergenceError:
            verdicts.append(untestable(0, "The model without this alternative did not converge."))
    # Every alternative takes its own constant and slopes with it, which needs no remark.
    verdicts = [
        v._replace(note=(v.note or "").partition("Separated or collinear")[0].strip() or None) for v in verdicts
    ]
    return verdict_table({"dropped": list(model.outcomes)}, verdicts, method)


@once_per_fit
def conditional_loglik(fitted: Fitted[ChoiceModel]) -> float:
    """The maximum of the conditional logit with the same utilities."""
    if fitted.summaries.conditional_loglik is not None:
        return fitted.summaries.conditional_loglik
    likelihood, sample = fitted.model.conditional, fitted.rows("test_nests")
    return maximise(likelihood, sample.chunks, np.zeros(likelihood.size), sample.pilot).value * fitted.weight_unit


def nests_table(fitted: Fitted[Any], method: str | None) -> Any:
    """The test that every dissimilarity is 1, which is the conditional logit."""
    model = fitted.model
    if not (isinstance(model, ChoiceModel) and model.nests):
        raise OptionError("test_nests is for a nested logit that has a dissimilarity to test.")
    count = len(model.dissimilarities)
    method = (
        "lr" if method is None and fitted.variance.allows(Procedure.LIKELIHOOD_RATIO) else lr_or_wald(fitted, method)
    )
    if method == "lr":
        verdict = chi_squared(max(2 * (fitted.loglik - conditional_loglik(fitted)), 0.0), count)
    else:
        shift = np.asarray(model.parameters.shift)[-count:]
        verdict = wald_test(fitted, model.parameters.rows(slice(-count, None)), 1 - shift)
    return verdict_table({}, [verdict], method)
