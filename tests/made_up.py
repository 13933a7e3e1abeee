"""A family and a model that the package has never heard of, with only the methods that the interfaces require."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from catalogue import Entry

from polytome.api.fit import Fit
from polytome.design.encoding import plan_design
from polytome.design.outcomes.numbers import Measurement
from polytome.design.sample import Selection, column_numbers
from polytome.design.schema import learn_schema
from polytome.design.specification import specify
from polytome.engine.likelihood import Chunk, Likelihood, Total
from polytome.families.base import Family
from polytome.families.records import Terms
from polytome.families.roles import COEFFICIENT
from polytome.formula.parse import parse_formula
from polytome.models.base import Model
from polytome.models.fit import fit
from polytome.models.fitted import Sample
from polytome.models.gather import gather
from polytome.models.parameters import Parameters
from polytome.models.plan import Plan
from polytome.models.prediction.base import Predictor, Quantity
from polytome.models.rowwise.plan import RowPlan
from polytome.readers.frames import open_source
from polytome.storage.families import FAMILIES
from polytome.storage.kinds import KINDS, ModelKind


@dataclass(frozen=True)
class Exponential(Family):
    """Waiting times, with a log link."""

    title = "Exponential regression"

    def terms(self, y, eta, information=True):
        ratio = y * np.exp(-eta)
        return Terms((-eta - ratio)[0], ratio - 1, ratio)

    def start(self, tally):
        return np.log(tally[1:] / tally[0])

    def log_responses(self, eta, information):
        return [Terms(eta[0], np.ones_like(eta), np.zeros_like(eta))]


def exponential(formula, data, memory=None, **options):
    spec, source = specify("exponential", {"formula": formula, **options}), open_source(data)
    return Fit(fit(RowPlan(spec, source.names, kind="number", family=Exponential()), source, memory))


class SpreadLikelihood(Likelihood):
    """A normal outcome with mean x'b and standard deviation exp(x'c)."""

    def __init__(self, size):
        self.size = size

    def _standardised(self, theta, chunk):
        x = chunk.matrix.expanded()
        mean, log_sd = theta.reshape(2, -1) @ x
        return x, (chunk.y - mean) / np.exp(log_sd), np.exp(log_sd)

    def _gradients(self, theta, chunk):
        x, z, sd = self._standardised(theta, chunk)
        return np.vstack([x * z / sd, x * (z**2 - 1)])

    scores = _gradients

    def total(self, theta, chunks, information):
        def of_chunk(chunk):
            x, z, sd = self._standardised(theta, chunk)
            weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
            curvature = [[1 / sd**2, 2 * z / sd], [2 * z / sd, 2 * z**2]]
            blocks = [[(x * weights * each) @ x.T for each in row] for row in curvature]
            value = -weights @ (z**2 + np.log(2 * np.pi * sd**2)) / 2
            return Total(value, self._gradients(theta, chunk) @ weights, np.block(blocks))

        with np.errstate(all="ignore"):
            return chunks.reduce(of_chunk)


@dataclass(frozen=True)
class SpreadPredictor(Predictor):
    design: object

    def with_jacobian(self, table):
        x = self.design.encode(table).expanded()
        jacobian = np.vstack([x, np.zeros_like(x)])
        return (self.estimate.theta @ jacobian)[None], jacobian[None]


@dataclass(frozen=True)
class SpreadModel(Model):
    selection: Selection = None
    title = "Regression of mean and spread"
    applies = frozenset({"weights"})

    @cached_property
    def likelihood(self):
        return SpreadLikelihood(2 * self.schema.size)

    @cached_property
    def parameters(self):
        size = self.schema.size
        return Parameters(
            ["mean"] * size + ["log sd"] * size,
            list(self.schema.names) * 2,
            list(self.schema.term_names) * 2,
            [COEFFICIENT] * 2 * size,
            np.kron(np.eye(2), self.design.to_user(sparse=False)),
            np.zeros(2 * size, bool),
        )

    def encode_sample(self, gathered):
        column, survey = self.specification.weights, gathered.survey

        def encode(table):
            weights = column_numbers(table, column) / gathered.weight_unit if column else None
            y = self.outcome.encode(table, self.schema.states)
            return Chunk(self.design.encode(table), y, weights, units=survey and survey.codes(table))

        chunks = gathered.tables.map(encode)
        return Sample(gathered.source, gathered.tables, chunks, chunks, None, survey, np.zeros(self.likelihood.size))

    def predictor(self, fitted, kind="response", counts=None):
        if kind != "response" or counts is not None:
            raise self.refusal("A probability", "models of categories or counts")
        return SpreadPredictor(
            Quantity("mean", low=-np.inf, high=np.inf), fitted.estimate, fitted.variance, self.design
        )


class SpreadPlan(Plan):
    def __init__(self, spec, names):
        self.formula = parse_formula(spec.formula, names, spec.role_columns)
        self.selection = Selection(spec, [*self.formula.outcomes, *self.formula.right.variables])

    def learn(self, source):
        spec, gathered = self.selection.specification, gather(source, self.selection)
        schema = learn_schema([self.formula.right], gathered.tables, spec, self.formula.outcomes)
        design = plan_design(schema, gathered.tables, gathered.row_counts.used)
        return SpreadModel(spec, Measurement(self.formula.outcomes), design, self.selection), gathered


def spread(formula, data, memory=None, **options):
    spec, source = specify("spread", {"formula": formula, **options}), open_source(data)
    return Fit(fit(SpreadPlan(spec, source.names), source, memory))


def register_for_saving(monkeypatch):
    def read(facts, spec, outcome, design, theta):
        selection = Selection(spec, [*outcome.variables, *design.schema.variables.values()])
        return SpreadModel(spec, outcome, design, selection)

    def solve_again(model, gathered):
        return SpreadPlan(model.specification, model.selection.columns).solve(model, gathered)

    monkeypatch.setitem(FAMILIES, "Exponential", Exponential)
    monkeypatch.setitem(KINDS, "spread", ModelKind(SpreadModel, lambda model: {"spread": True}, read, solve_again))


MADE_UP = {
    "made-up-family": Entry(exponential, "duration", "amount"),
    "made-up-model": Entry(spread, "score", "amount"),
}
