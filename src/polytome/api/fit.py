"""The result of every model function. Its methods only delegate."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from polytome.inference.coefficients import coefficient_table, contrast_table, covariance_table, rebased
from polytome.inference.diagnostics.goodness_of_fit import goodness_table
from polytome.inference.diagnostics.measures import all_measures, criteria
from polytome.inference.effects import results
from polytome.inference.hypotheses.choice_tests import nests_table
from polytome.inference.hypotheses.parallel_slopes import parallel_table
from polytome.inference.hypotheses.terms import combine_table, term_table
from polytome.inference.hypotheses.wald import combination_table, wald_table
from polytome.inference.tastes import draws_table, person_table, willingness_table
from polytome.models.fitted import Convergence, Fitted
from polytome.report.checks.run import Diagnosis, diagnose
from polytome.report.describe import Description, describe_rows
from polytome.report.summary import summary_table
from polytome.report.tables.table import Table
from polytome.report.words.explain import Explanation, explain
from polytome.storage.saving import for_pickle, load_model, save_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Counts = int | Iterable[int] | None
Names = str | Sequence[str] | None
Outcomes = str | Sequence[object] | None


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A fitted model. Its tables are pandas frames.

    Each test gives `statistic`, `df`, `p_value`, the `method` that ran, and a `note`. An F has `df_denominator`.
    """

    _fitted: Fitted[Any]
    name: str | None = None
    """The heading of this model's column in a table, if it has one of its own."""

    # The estimates

    @property
    def loglik(self) -> float:
        """The log-likelihood, with all constants. Under sampling weights it is a pseudo-likelihood."""
        return self._fitted.loglik

    @property
    def nobs(self) -> int:
        """The rows used, the sum of frequency weights, or the number of choice sets."""
        return round(self._fitted.nobs)

    @property
    def formula(self) -> str:
        return self._fitted.model.specification.formula

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The categories whose probabilities are predicted. A model of a mean or of one event has none."""
        return self._fitted.model.outcomes

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader has to know: dropped columns, separation, and parameters at a bound."""
        return self._fitted.notes

    @property
    def convergence(self) -> Convergence:
        return self._fitted.estimate.convergence

    def coef(self, *, level: float = 0.95, exponentiate: bool = False, intervals: str | None = None) -> pd.DataFrame:
        """A row per parameter, with its test, interval and `status`.

        `exponentiate` gives odds, relative-risk or rate ratios. Thresholds and dispersions stay as they are.
        `intervals` is `wald` or `profile`, which comes with likelihood-ratio p-values and is the default under Firth.
        """
        return coefficient_table(self._fitted, level, exponentiate, intervals)

    def vcov(self) -> pd.DataFrame:
        """The covariance of the rows of `coef`, labelled `[equation]term`."""
        return covariance_table(self._fitted)

    def contrasts(self, *, level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """A multinomial's coefficients for every pair of outcomes: the log odds of `outcome` against `versus`."""
        return contrast_table(self._fitted, level, exponentiate)

    def rebase(self, base: object) -> Self:
        """The same multinomial fit against another base outcome, without refitting."""
        return replace(self, _fitted=rebased(self._fitted, base))

    # Predictions and effects

    def predict(
        self, data: object = None, *, kind: str = "response", counts: Counts = None
    ) -> pd.DataFrame | pd.Series:
        """Probabilities as a frame with a column per outcome, or a series of means or of the event's probability.

        There is one row per input row, with its index. A row that is incomplete is NaN, and so, with no `data`, is a
        row that the fit left out. `kind` and `counts` are as in `predictions`. A choice model gives a series: each
        row's probability within its set.
        """
        return results.predict(self._fitted, data, kind=kind, counts=counts)

    def classify(self, data: object = None) -> pd.Series:
        """The likeliest outcome of each input row, as a series of labels."""
        return results.classify(self._fitted, data)

    def predictions(
        self,
        data: object = None,
        *,
        at: Mapping[str, Any] | str | None = None,
        by: str | Iterable[str] | None = None,
        level: float = 0.95,
        kind: str = "response",
        counts: Counts = None,
        pairwise: bool = False,
    ) -> pd.DataFrame:
        """Predictions with errors and intervals: for each row or, with `at` or `by`, averaged over rows.

        `at` sets columns to a value, to each of a list of values, or to "mean"; at="means" sets them all, and at={}
        gives the plain average. `kind` is "response", "probability" (of each of `counts`, in a count model),
        "cumulative" or "expectation". `pairwise` gives the differences between the groups or values instead.
        """
        return results.predictions(
            self._fitted, data, at=at, by=by, level=level, kind=kind, counts=counts, pairwise=pairwise
        )

    def marginal_effects(
        self,
        variables: str | Iterable[str] | None = None,
        *,
        at: Mapping[str, Any] | str | None = None,
        by: str | Iterable[str] | None = None,
        change: str | float | Sequence[Any] | Mapping[str, Any] | None = None,
        data: object = None,
        level: float = 0.95,
        kind: str = "response",
        counts: Counts = None,
        pairwise: bool = False,
    ) -> pd.DataFrame:
        """The average change in the prediction with each source column, through every term that uses it.

        Factors and 0/1 columns give differences from their reference, and other columns derivatives. `change` is
        "derivative", "elasticity", "unit", "sd", a step, a pair (from, to), or a dict of those by column. The other
        options are as in `predictions`.
        """
        return results.marginal_effects(
            self._fitted,
            variables,
            at=at,
            by=by,
            change=change,
            data=data,
            level=level,
            kind=kind,
            counts=counts,
            pairwise=pairwise,
        )

    def residuals(
        self, kind: str = "response", *, data: object = None, seed: int | None = 0
    ) -> pd.DataFrame | pd.Series:
        """Residuals for each input row: "response", "pearson", "deviance", or "quantile", which `seed` randomises.

        With several categories, the first two are a frame with a column per outcome.
        """
        return results.residuals(self._fitted, kind, data=data, seed=seed)

    def simulate(self, *, seed: int | None = None) -> pd.DataFrame | pd.Series:
        """A new outcome for each row used, drawn from its fitted distribution. Other rows are missing."""
        return results.simulate(self._fitted, seed=seed)

    # Tests

    def wald(self, *restrictions: str | Sequence[str]) -> pd.DataFrame:
        """The joint Wald test of linear restrictions, such as "[Prof]ed = [Craft]ed", "2*x - z = 1" or "a = b = 0".

        A bare term stands for all its columns in all equations, and an expression with no "=" is set to zero.
        """
        texts: list[Any] = [
            t for given in restrictions for t in (given if isinstance(given, list | tuple) else [given])
        ]
        return wald_table(self._fitted, texts)

    def linear_combination(self, text: str, *, level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """A sum of coefficients, such as "x + 10 * x:z", with its error and interval."""
        return combination_table(self._fitted, text, level, exponentiate)

    def test_terms(self, method: str | None = None) -> pd.DataFrame:
        """A type II test of each term, in all equations at once.

        `method` is `lr`, or `wald`, which is the default with clusters, sampling weights or robust errors.
        """
        return term_table(self._fitted, method)

    def test_combine(self, method: str | None = None) -> pd.DataFrame:
        """For each pair of a multinomial's outcomes, the test that all their slopes are equal.

        A large p-value means that the predictors do not tell the two apart. `method` is as in `test_terms`.
        """
        return combine_table(self._fitted, method)

    def test_iia(self, method: str | None = None, *, replications: int = 999, seed: int = 0) -> pd.DataFrame:
        """Test the independence of irrelevant alternatives, dropping each outcome in turn.

        `method` is `bootstrap`, `hausman`, `wald` or `small-hsiao`. The default is the bootstrap, or Wald's form where
        clusters, sampling weights or the size of the data rule that out. A conditional logit has no bootstrap, and
        Hausman's test takes its place.
        """
        return results.iia_test(self._fitted, method, replications=replications, seed=seed)

    def test_parallel(self, method: str | None = None) -> pd.DataFrame:
        """Test that an ordered model's slopes are the same at every cut, for `All` terms and for each.

        `method` is `brant`, `lr` or `wald`. `mean_change` and `max_change` say how far the predicted probabilities
        move when the slopes are freed.
        """
        return parallel_table(self._fitted, method)

    # Measures and checks

    @property
    def aic(self) -> float:
        """Akaike's criterion. It is NaN under sampling weights. A linear model's variance counts as a parameter."""
        return criteria(self._fitted)["aic"]

    @property
    def bic(self) -> float:
        """Schwarz's criterion, whose n counts people. It is NaN under sampling weights."""
        return criteria(self._fitted)["bic"]

    def stats(self) -> pd.Series:
        """Every measure of fit that applies to the model, as a Series by name."""
        return all_measures(self._fitted)

    def confusion(self) -> pd.DataFrame:
        """People by their observed outcome (rows) and their likeliest outcome (columns)."""
        return results.confusion(self._fitted)

    def test_fit(self, *, groups: int = 10) -> pd.DataFrame:
        """Tests of goodness of fit. A small `p_value` says that the model misses something.

        Categories get Hosmer and Lemeshow's test on `groups` groups; counts get overdispersion, and observed against
        predicted frequencies; a linear model gets constant variance. Grouped rows and tables of counts also get
        Pearson's test and the deviance.
        """
        return goodness_table(self._fitted, groups)

    def explain(self, *, level: float = 0.95) -> Explanation:
        """Each coefficient as a plain sentence, with its interval. The result prints, and has a `frame`."""
        return explain(self._fitted, self.coef(level=level), level)

    def describe(self) -> Description:
        """`pt.describe` of the formula's columns, in the rows used."""
        return describe_rows(self._fitted)

    def diagnose(self) -> Diagnosis:
        """Run the checks that suit the model. The result prints what to do, and has a `frame`."""
        return diagnose(self._fitted)

    # Choice models

    def shares(
        self,
        data: object = None,
        *,
        at: Mapping[str, Any] | None = None,
        scale: Mapping[str, Any] | None = None,
        add: Mapping[Any, Mapping[str, Any]] | None = None,
        remove: object = None,
        by: str | Iterable[str] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Each alternative's predicted share of the choices, with its interval, after any changes.

        `at` sets attributes and `scale` multiplies them, for all alternatives as in {"cost": 1.1} or for some as in
        {"cost": {"air": 1.1}}. add={"tram": {"like": "bus", "time": 20}} copies an alternative, with its constant and
        nest. `remove` names alternatives. With a change come `baseline`, `change` and its standard error.
        """
        return results.shares(self._fitted, data, at=at, scale=scale, add=add, remove=remove, by=by, level=level)

    def elasticities(
        self,
        variables: str | Iterable[str] | None = None,
        *,
        alternatives: object = None,
        at: Mapping[str, Any] | None = None,
        by: str | Iterable[str] | None = None,
        data: object = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The percentage change in the share of `outcome` when the variable rises by 1% for `alternative`.

        `kind` is `own`, `cross` or, for the chooser's own variable, `chooser`. `alternatives` limits whose changes.
        """
        return results.elasticities(
            self._fitted, variables, alternatives=alternatives, at=at, by=by, data=data, level=level
        )

    def willingness_to_pay(
        self, price: str, terms: str | Sequence[str] | None = None, *, level: float = 0.95, method: str = "delta"
    ) -> pd.DataFrame:
        """What one more unit of each term is worth in units of `price`: minus the ratio of their coefficients.

        In a mixed logit it is the mean over people. `method` is `delta`, or `fieller` for intervals that allow for
        an uncertain price coefficient, and are unbounded if it may be zero.
        """
        return willingness_table(self._fitted, price, terms, level, method)

    def test_nests(self, method: str | None = None) -> pd.DataFrame:
        """Test a nested logit against the conditional logit. `method` is as in `test_terms`."""
        return nests_table(self._fitted, method)

    def individual_coefficients(self) -> pd.DataFrame:
        """In a mixed logit, each person's random coefficients given their choices: the mean, and the `sd` about it."""
        return person_table(self._fitted)

    def check_draws(self, draws: int | None = None) -> pd.DataFrame:
        """Refit a mixed logit with more draws, by default four times as many. `moved` is in standard errors."""
        return draws_table(self._fitted, draws)

    # Tables, plots and files. Matplotlib is slow to import, so what needs it is imported on first use.

    def summary(
        self,
        *,
        level: float = 0.95,
        exponentiate: bool = False,
        digits: int | None = None,
        intervals: str | None = None,
    ) -> Table:
        """The regression table that `print` shows, to print or to `save`.

        `digits` fixes the number of decimals. The other options are those of `coef`.
        """
        return summary_table(self._fitted, level, exponentiate, digits, intervals)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().to_html()

    def plot_coef(
        self,
        terms: Names = None,
        *,
        omit: Names = None,
        rename: Mapping[str, str] | None = None,
        outcomes: Outcomes = None,
        exponentiate: bool = False,
        level: float = 0.95,
    ) -> "Figure":
        """Coefficients with their intervals. Intercepts and cut points appear only if `terms` names them."""
        from polytome.report.plots.of_fit import plot_coef

        return plot_coef(
            self._fitted, terms, omit=omit, rename=rename, outcomes=outcomes, exponentiate=exponentiate, level=level
        )

    def plot_effects(
        self,
        variables: Any = None,
        *,
        rename: Mapping[str, str] | None = None,
        outcomes: Outcomes = None,
        level: float = 0.95,
        **options: Any,
    ) -> "Figure":
        """Marginal effects with their intervals. `variables` and further options go to `marginal_effects`.

        `variables` may also be a frame that `marginal_effects` has returned.
        """
        from polytome.report.plots.of_fit import plot_effects

        return plot_effects(self._fitted, variables, rename=rename, outcomes=outcomes, level=level, **options)

    def plot_predictions(
        self,
        x: str,
        by: str | None = None,
        *,
        values: Iterable[object] | None = None,
        at: Mapping[str, Any] | str | None = None,
        outcomes: Outcomes = None,
        data: object = None,
        level: float = 0.95,
        alternative: object = None,
    ) -> "Figure":
        """The average prediction with `x` set to each of `values`, by default its levels or its range, with bands.

        `by` gives a curve for each group of rows. `at` fixes other columns, as in `predictions`; one of them may
        have several values, and gets a curve for each. In a choice model an attribute moves for `alternative` alone;
        by default, each curve is an alternative's share as its own attribute moves.
        """
        from polytome.report.plots.of_fit import plot_predictions

        return plot_predictions(
            self._fitted,
            x,
            by,
            values=values,
            at=at,
            outcomes=outcomes,
            data=data,
            level=level,
            alternative=alternative,
        )

    def plot_odds(
        self,
        terms: Names = None,
        *,
        omit: Names = None,
        rename: Mapping[str, str] | None = None,
        per: Mapping[str, float] | None = None,
        level: float = 0.95,
    ) -> "Figure":
        """Long's plot of all of a multinomial's contrasts. A line joins outcomes that a term does not tell apart.

        `per={"age": 10}` shows a numeric term for that many units.
        """
        from polytome.report.plots.of_fit import plot_odds

        return plot_odds(self._fitted, terms, omit=omit, rename=rename, per=per, level=level)

    def plot_fit(
        self,
        kind: str | None = None,
        *,
        groups: int = 10,
        top: int | None = None,
        outcomes: Outcomes = None,
        level: float = 0.95,
    ) -> "Figure":
        """Observed against predicted: `calibration` in `groups` groups or, for counts, a `rootogram` up to `top`."""
        from polytome.report.plots.of_fit import plot_fit

        return plot_fit(self._fitted, kind, groups=groups, top=top, outcomes=outcomes, level=level)

    def report(
        self, path: str | os.PathLike[str], *, title: str | None = None, level: float = 0.95, exponentiate: bool = False
    ) -> None:
        """Write one HTML page, which works offline: the table, effects, plots, diagnostics and a data summary."""
        from polytome.report.sections import write_report

        write_report(self._fitted, path, title=title, level=level, exponentiate=exponentiate)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON model file, which holds no rows of the data. Every later release can `load` it."""
        save_model(self._fitted, self.name, path)

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_fitted": for_pickle(self._fitted)}


def load(path: str | os.PathLike[str], data: object = None, *, memory: str | int | None = None) -> Fit:
    """Open a model file. It runs no code, and gives the coefficients, tables and predictions of the fit that was saved.

    What needs the fit's own rows, such as a likelihood-ratio test, works once they are given as `data`. Other rows
    are refused here: pass those to `predict`, `predictions` or `marginal_effects`.
    """

    return Fit(*load_model(path, data, memory))
