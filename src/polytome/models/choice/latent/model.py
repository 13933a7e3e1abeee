"""A latent class logit's answers to the model interface."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import DataTable
from polytome.design.units import grouping
from polytome.engine.constrained import Constrained
from polytome.engine.optimum import Optimum
from polytome.errors import OptionError
from polytome.families.scales import Scale
from polytome.formula.parse import RightSide
from polytome.models.base import Model
from polytome.models.choice.diagnostics import ChoiceDiagnostics
from polytome.models.choice.latent.climb import restricted_peak
from polytome.models.choice.latent.likelihood import LatentLikelihood
from polytome.models.choice.latent.structure import Classes, LatentStructure, class_equation, membership_equation
from polytome.models.choice.prediction.predictor import ChoicePredictions, ChoicePredictor
from polytome.models.choice.prediction.probabilities import SetBlock
from polytome.models.choice.utility import extended
from polytome.models.choice.wording import ChoiceWording
from polytome.models.diagnostics.answers import NullFit
from polytome.models.fitted import Fitted, Sample
from polytome.models.gather import Gathered
from polytome.models.sketches import not_nested
from polytome.models.wording import Equation

# What a projection leaves of a component of theta.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class LatentModel(LatentStructure):
    """Its predictions average over the classes, by the probabilities that `membership` gives them."""

    @property
    def offers(self) -> frozenset[str]:
        own = {"class_shares", "class_probabilities", "compare_classes", "individual_coefficients"}
        return super().offers - {"test_iia", "contrasts", "rebase"} | own

    @property
    def most_parameters(self) -> int:
        return self.schema.size * self.classes.count

    def null_test_df(self, by_ratio: bool) -> None:
        return None

    def following(self, first: Fitted[Self]) -> Self:
        like = first.model.parameters.loadings @ first.estimate.theta
        return replace(self, classes=replace(first.model.classes, like=like))

    def with_sides(self, sides: Sequence[RightSide], gathered: Gathered) -> Self:
        raise OptionError(
            "A model of fewer terms finds other classes, so its coefficients cannot stand beside these. Fit it with "
            "`latent_class_logit`, and compare the two with `lr_test`."
        )

    def restricted_maximum(self, restricted: Constrained, sample: Sample) -> Optimum:
        return restricted_peak(self, restricted, sample)

    def check_nesting(self, fitted: Fitted[Model], smaller: Fitted[Model]) -> bool:
        if membership_equation(self.classes.count) not in smaller.model.parameters.equations:
            raise OptionError(
                "The likelihood ratio of different numbers of classes has no chi-squared distribution. Use "
                "`compare_classes`."
            )
        if smaller.model.unit != self.unit:
            raise not_nested("they differ in `panel`")
        return super().check_nesting(fitted, smaller)

    def diagnostics(self, fitted: Fitted[Self]) -> ChoiceDiagnostics:
        return _LatentDiagnostics(fitted)

    def wording(self, labels: Mapping[str, str]) -> ChoiceWording:
        is_pooled = self.specification.imputation is not None
        return extended(super().wording(labels), _LatentWording, classes=self.classes, is_pooled=is_pooled)

    def predictor(
        self, fitted: Fitted[Self], kind: str = "response", counts: int | Iterable[int] | None = None
    ) -> ChoicePredictor:
        limit = fitted.estimate.limit
        # A file keeps theta's way out towards the limit only where that gives no row away.
        if limit is not None and np.abs(fitted.estimate.theta @ limit.space).max() < _ROUNDING:
            raise OptionError("A class is separated, and a model file does not say where. Load the model with data=.")
        return extended(super().predictor(fitted, kind, counts), _LatentPredictor)


class _LatentDiagnostics(ChoiceDiagnostics):
    def null_fit(self) -> NullFit:
        """Under the null the classes are one, and their shares mean nothing, so no usual test holds."""
        return super().null_fit()._replace(restrictions=None)


@dataclass(frozen=True, kw_only=True)
class _LatentWording(ChoiceWording):
    classes: Classes
    is_pooled: bool

    @property
    def facts(self) -> dict[str, str]:
        if self.is_pooled:
            # Those of one imputed data set would pass for the pooled ones of `class_shares`.
            return super().facts
        classes = self.classes
        assert classes.shares is not None
        lines = {
            "Class shares": ", ".join(f"{share:.1%}" for share in classes.shares[:, 0]),
            "Starts": f"{classes.tried:,}, of which {classes.arrivals:,} reached this maximum",
        }
        return super().facts | lines

    def equation(self, name: str | None) -> Equation:
        for number in range(1, self.classes.count + 1):
            if name == membership_equation(number):
                scale = Scale(f"the log odds of belonging to class {number} rather than class 1")
                return Equation(name, f"Membership: class {number} vs class 1", scale, part=1)
            for alternative in (None, *self.outcomes):
                if name == class_equation(number, alternative):
                    plain = super().equation(alternative)
                    heading = ": ".join(filter(None, [f"Class {number}", plain.heading]))
                    scale = Scale(f"{plain.scale.quantity} in class {number}")
                    return Equation(name, heading, scale, baseline=plain.baseline)
        return super().equation(name)


@dataclass(frozen=True, kw_only=True)
class _LatentPredictions(ChoicePredictions):
    likelihood: LatentLikelihood

    def simulate(self, rng: np.random.Generator) -> Floats:
        """A person is drawn into one class for all their sets."""
        table, theta = self.table, self.probabilities.estimate.theta
        people = grouping(table, self.probabilities.model.identifiers.among(table.columns).unit)
        noise, lots = rng.gumbel(size=table.rows), rng.uniform(size=len(people.first))

        def winners(block: SetBlock) -> Ints:
            bounds = self.likelihood.priors(theta, block.padded.traits).cumsum(axis=0)[:-1]
            tastes = self.likelihood.split(theta)[0][(bounds < lots[people.codes[block.rows[0]]]).sum(axis=0)]
            utilities = np.einsum("pjn,np->jn", block.padded.x, tastes) + block.padded.offset + noise[block.rows]
            return block.rows[utilities.argmax(axis=0), np.arange(block.rows.shape[1])]

        chosen = np.zeros((1, table.rows))
        for rows in self.probabilities.blocks(self.sets, winners, False):
            chosen[0, rows] = 1
        return chosen


@dataclass(frozen=True)
class _LatentPredictor(ChoicePredictor):
    model: LatentStructure

    def predict(self, table: DataTable) -> ChoicePredictions:
        return extended(super().predict(table), _LatentPredictions, likelihood=self.model.likelihood)
