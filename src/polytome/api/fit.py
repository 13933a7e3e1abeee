"""The result of every model function. Its methods only delegate.

Modules that a plain fit does not need are imported whole, which puts off loading them.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAlias

import pandas as pd

from polytome.api.result import Result, UnadjustedResult, as_result
from polytome.inference.coefficients import coefficient_table, contrast_table, covariance_table, rebased
from polytome.inference.diagnostics import classification, goodness_of_fit
from polytome.inference.diagnostics import roc as roc_curves
from polytome.inference.diagnostics.measures import all_measures, criteria
from polytome.inference.effects import results
from polytome.inference.hypotheses import levels as level_tests
from polytome.inference.hypotheses import terms as term_tests
from polytome.inference.hypotheses import wald as wald_tests
from polytome.inference.specific import latent_classes, nests, parallel_slopes, random_coefficients
from polytome.inference.specific import random_effects as mixed
from polytome.inference.specific.iia import run as iia
from polytome.inference.specific.markets import held_out, surplus
from polytome.inference.specific.markets import shares as choice_shares
from polytome.inference.specific.willingness import table as willingness
from polytome.inference.table1 import sources as table1_sources
from polytome.inference.unadjusted import unadjusted
from polytome.models.fitted import Convergence, Fitted
from polytome.options import output as shown
from polytome.options import results as asked
from polytome.options import table1 as described
from polytome.options.declare import Option, changed, declared
from polytome.options.models import Seed
from polytome.report import describe as description
from polytome.report import explain as explanation
from polytome.report import table1 as first_table
from polytome.report.checks import run as checks
from polytome.report.labels import as_list
from polytome.report.summary import summary_table
from polytome.report.tables.table import Table
from polytome.storage import kinds, pickling, saving

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Effects: TypeAlias = Annotated[
    pd.DataFrame | asked.ColumnNames | None,
    Option("The predictors, by default all, or a frame of marginal effects that is already computed."),
]


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A fitted model, as every model function returns it. Printing it shows its table.

    Results are pandas frames, of the class `Result`. A test has the columns `statistic`, `df`, `p_value`, the
    `method` that ran and a `note`, and an F test also `df_denominator`.

    Examples
    --------
    >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
    >>> fit.outcomes
    ('Democrat', 'Independent', 'Republican')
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
        """The formula, as it was written."""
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
        """How the search for the maximum ended."""
        return self._fitted.estimate.convergence

    @declared
    def coef(
        self, *, level: asked.Level = 0.95, exponentiate: asked.Exponentiate = False, intervals: asked.Intervals = None
    ) -> Result:
        """A row for each parameter, with its error, test, interval and `status`.

        A profile interval holds the values that a likelihood-ratio test would not reject, and spans every peak that the
        test accepts. `p_value` is then that test's, and `statistic` the signed root of the ratio. The column `interval`
        says whether a row's limits are `profile` or `wald`. Thresholds and dispersions keep their Wald tests. Lambdas,
        spreads, and those parameters of a location-scale or stereotype model that are products of others always have
        Wald intervals, as do `contrasts` and `linear_combination`.

        A profile takes about 15 passes over the rows for each coefficient. Where that would take more than a few
        seconds, a Firth fit by default profiles only the sparsest coefficients, with room for at least 16: those for
        which one standard error moves some row's linear predictor by over 0.1. intervals="profile" profiles them all.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> odds_ratios = fit.coef(exponentiate=True)
        """
        return as_result(coefficient_table(self._fitted, level, exponentiate, intervals))

    @declared
    def vcov(self) -> pd.DataFrame:
        """The covariance of the rows of `coef`, labelled `[equation]term`.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> covariance = fit.vcov()
        """
        return covariance_table(self._fitted)

    @declared
    def contrasts(
        self, *, level: asked.Level = 0.95, exponentiate: asked.Exponentiate = False, adjust: asked.Adjust = "none"
    ) -> Result:
        """A multinomial or choice model's coefficients for every pair of outcomes: `outcome` against `versus`.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> risk_ratios = fit.contrasts(exponentiate=True)
        """
        return as_result(contrast_table(self._fitted, level, exponentiate), adjust)

    @declared
    def rebase(self, base: asked.NewBase) -> Self:
        """The same multinomial or choice fit against another base outcome, without refitting.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> against_independents = fit.rebase("Independent")
        """
        return replace(self, _fitted=rebased(self._fitted, base))

    @declared
    def unadjusted(self, *, level: asked.Level = 0.95, exponentiate: asked.Exponentiate = False) -> Result:
        """Crude coefficients: each term in a model of its own, with this fit's rows, weights, design and references.

        Terms of one column, such as age and its square, are fitted together, and an interaction with its parts. In
        `pt.table` the result is one column, at the table's own `level` and `exponentiate`.

        The rows for `a` and `b` still come from models of each alone. A crude model keeps the offset, any random
        effects, absorbed factors or matched sets, and a choice model's constants and nests. A term is in each equation
        that had it, and is random if it was.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> table = pt.table({"Crude": fit.unadjusted(), "Adjusted": fit}, exponentiate=True, layout="wide")
        """
        return unadjusted(self._fitted, kinds.fitted_again).frame(level, exponentiate, UnadjustedResult)

    # Predictions and effects

    @declared
    def predict(
        self, data: asked.NewData = None, *, kind: asked.Quantity = "response", counts: asked.Counts = None
    ) -> pd.DataFrame | pd.Series:
        """Probabilities as a frame with a column for each outcome, or a series of means or of the event's probability.

        There is one row for each input row, with its index. A row that is incomplete is NaN, and so, with no `data`,
        is a row that the fit left out. A choice model gives a series: each row's probability within its set.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> probabilities = fit.predict({"age": [30, 60], "income": [20, 20]})
        """
        return results.predict(self._fitted, data, kind=kind, counts=counts)

    @declared
    def classify(self, data: asked.NewData = None) -> pd.Series:
        """The likeliest outcome of each input row, as a series of labels.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> likeliest = fit.classify()
        """
        return results.classify(self._fitted, data)

    @declared
    def predictions(
        self,
        data: asked.NewData = None,
        *,
        at: asked.At = None,
        by: asked.By = None,
        level: asked.Level = 0.95,
        kind: asked.Quantity = "response",
        counts: asked.Counts = None,
        pairwise: asked.Pairwise = False,
        adjust: asked.Adjust = "none",
        intervals: asked.AverageIntervals = "wald",
    ) -> Result:
        """Predictions with errors and intervals: for each row or, with `at` or `by`, averaged over rows.

        `at={}` gives the plain average.

        Intervals are found on the logit scale for probabilities and expectations, and on the log scale for a count's
        mean, while `std_error` is on the quantity's own scale. A linear model predicts the mean of the formula's left
        side, which for log(wage) is the mean log.

        Values in `at` are those after `recode`, and one that was merged into a level means that level. Quantiles, 'min'
        and 'max' interpolate as in NumPy and R or, under sampling or analytic weights, invert the weighted
        distribution. With `by`, 'means' are each group's own, and rows where `by` is missing are left out. In `data`,
        weights and trials are used if their columns are there.

        The result has a column for each name in `at` and `by`, called `at_level` or `by_level` if it clashes with one
        such as `level`. Predictions for single rows have the input's index in `row`.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> by_age = fit.predictions(at={"age": [30, 60]})
        """
        frame = results.predictions(
            self._fitted,
            data,
            at=at,
            by=by,
            level=level,
            kind=kind,
            counts=counts,
            pairwise=pairwise,
            intervals=intervals,
        )
        return as_result(frame, adjust)

    @declared
    def marginal_effects(
        self,
        variables: asked.Variables = None,
        *,
        at: asked.At = None,
        by: asked.By = None,
        change: asked.Change = None,
        compare: asked.Compare = "difference",
        data: asked.NewData = None,
        level: asked.Level = 0.95,
        kind: asked.Quantity = "response",
        counts: asked.Counts = None,
        pairwise: asked.Pairwise = False,
        adjust: asked.Adjust = "none",
        intervals: asked.AverageIntervals = "wald",
    ) -> Result:
        """The average change in the prediction with each predictor, through every term that uses it.

        The columns `kind` and `level` say what changed: a `derivative`, an `elasticity`, or a `difference` such as a
        level against the reference, '+1', '+sd', 'q1 to q3' or '30 to 60'. An elasticity is the mean of d
        log(prediction) / d log(x) or, in a choice model, d log(share) / d log(x). Steps go up from each row's own
        value, and the standard deviation and quartiles are those of the rows fitted. One `change` for several columns
        leaves factors and 0/1 columns with their differences, except that 'derivative' applies to 0/1 columns too.

        A derivative misses the jump in a condition such as I(age > 30). So the condition gets a row of its own, and a
        column that enters only through conditions has no derivative. Where the condition stands inside arithmetic, such
        a column gets the change of one unit. A pair (from, to) goes through every jump. A column that was dropped as
        collinear has the effect NaN.

        A ratio divides the average prediction after the change by that before it. Its interval and its test against 1
        are on the log scale, and `std_error` is on the ratio's own.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> ten_years_older = fit.marginal_effects("age", change=10)
        >>> risk_ratios = fit.marginal_effects("age", change="iqr", compare="ratio")
        """
        frame = results.marginal_effects(
            self._fitted,
            variables,
            at=at,
            by=by,
            change=change,
            compare=compare,
            data=data,
            level=level,
            kind=kind,
            counts=counts,
            pairwise=pairwise,
            intervals=intervals,
        )
        return as_result(frame, adjust)

    @declared
    def absorbed_effects(self) -> pd.DataFrame:
        """The effect of each `level` of each absorbed `factor`.

        The first factor holds the intercept, and the others average zero over the rows. Only levels of one factor
        and one `connected_set` can be compared.

        Examples
        --------
        >>> fit = pt.linear("income ~ age", pt.datasets.anes96(), absorb="education")
        >>> effects = fit.absorbed_effects()
        """
        return self._fitted.model.absorbed_effects(self._fitted)

    @declared
    def residuals(
        self, kind: asked.Residual = "response", *, data: asked.NewData = None, seed: asked.FreshSeed = 0
    ) -> pd.DataFrame | pd.Series:
        """A residual for each input row. Only quantile residuals are random.

        With several categories, response and Pearson residuals are a frame with a column for each outcome.

        - response: observed less predicted, as proportions for `binomial` and for grouped categories.
        - pearson: that over the model's standard deviation, but not divided in a linear model. For several categories
          it is (observed - expected) / sqrt(expected).
        - deviance: the signed root of the row's deviance, which has no sign with several categories.
        - quantile: Dunn and Smyth's randomised residual, with outcomes in their order. It is not for grouped counts.

        A residual belongs to one observation, so frequency and sampling weights do not scale it. Analytic weights scale
        all but the response residual. `data` must hold the outcome too.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> residuals = fit.residuals("quantile")
        """
        return results.residuals(self._fitted, kind, data=data, seed=seed)

    @declared
    def simulate(self, *, seed: asked.FreshSeed = None) -> pd.DataFrame | pd.Series:
        """A new outcome for each row used, drawn from its fitted distribution. Other rows are missing.

        The parameters are held at their estimates. A row gets one draw whatever its weight, a grouped row keeps its
        trials or total, and a row with no prediction gets no draw.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> votes = fit.simulate(seed=1)
        """
        return results.simulate(self._fitted, seed=seed)

    # Tests

    @declared
    def wald(self, *restrictions: asked.Restrictions) -> Result:
        """The joint Wald test of linear restrictions.

        A bare term stands for all its columns in all equations, and an expression with no "=" is set to zero.

        Names are written as `coef` prints them, spaces and operators included. The longest known name is matched first,
        so put spaces around an operator if `a-b` is also a column. The base outcome's coefficients are zero, and a
        term's aliased columns are skipped. Restrictions that follow from others add no degrees of freedom, and
        contradictory ones are an error.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> same_slope = fit.wald("[Independent]age = [Republican]age")
        """
        texts = [text for given in restrictions for text in as_list(given)]
        return as_result(wald_tests.wald_table(self._fitted, texts))

    @declared
    def linear_combination(
        self, text: asked.Combination, *, level: asked.Level = 0.95, exponentiate: asked.Exponentiate = False
    ) -> Result:
        """A sum of coefficients, with its error and interval.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> per_decade = fit.linear_combination("10 * age", exponentiate=True)
        """
        return as_result(wald_tests.combination_table(self._fitted, text, level, exponentiate))

    @declared
    def test_terms(self, method: asked.TestMethod = None) -> Result:
        """A type II test of each term, in all equations at once.

        A term is tested after every other, except the interactions that contain it. Dispersions and thresholds are
        estimated again in each restricted fit. A linear model gets F tests, and a Firth fit penalised likelihood
        ratios. Where the model without a term has no maximum, as when a nest's lambda runs to 0, use method="wald".

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> tests = fit.test_terms()
        """
        return as_result(term_tests.term_table(self._fitted, method))

    @declared
    def test_trend(self, variable: asked.Factor) -> Result:
        """The Wald test of a linear trend in a factor's coefficients, in all equations at once.

        The levels are equally spaced, in their own order or that of `levels`, whichever is the reference.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + education", pt.datasets.anes96(), event="Dole")
        >>> trend = fit.test_trend("education")
        """
        return as_result(level_tests.trend_table(self._fitted, variable))

    @declared
    def compare_levels(
        self,
        variable: asked.Factor,
        *,
        of: asked.LevelsOf = "coefficients",
        adjust: asked.Adjust = "holm",
        exponentiate: asked.Exponentiate = False,
        data: asked.NewData = None,
        level: asked.Level = 0.95,
    ) -> Result:
        """Each level of a factor against each earlier one, which is in the column `versus`.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + education", pt.datasets.anes96(), event="Dole")
        >>> odds_ratios = fit.compare_levels("education", exponentiate=True)
        """
        return as_result(level_tests.pair_table(self._fitted, variable, of, exponentiate, data, level), adjust)

    @declared
    def test_combine(self, method: asked.TestMethod = None) -> Result:
        """For each pair of a multinomial's outcomes, the test that all their slopes are equal.

        A large p-value means that the predictors do not tell the two apart.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> tests = fit.test_combine()
        """
        return as_result(term_tests.combine_table(self._fitted, method))

    @declared
    def test_iia(
        self, method: asked.IiaMethod = None, *, replications: asked.Replications = 999, seed: Seed = 0
    ) -> Result:
        """Test the independence of irrelevant alternatives, dropping each outcome in turn.

        Clusters, sampling weights and very large data rule out the bootstrap.

        The bootstrap takes the Hausman-McFadden statistic in its score form, which is never negative and differs from
        the classical one. Wald's form is the default where the bootstrap would take more than about ten seconds. A
        negative classical statistic is reported as it is, with a p-value of 1 and a note. Where the data or a draw are
        separated, the test compares the coefficients that are still identified, on fewer degrees of freedom, and
        `separated` counts such draws. A Firth fit is tested without its penalty.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> tests = fit.test_iia(replications=99)
        """
        return as_result(iia.iia_table(self._fitted, method, replications=replications, seed=seed))

    @declared
    def test_parallel(self, method: asked.ParallelMethod = None) -> Result:
        """Test that an ordered model's slopes are the same at every cut, for `All` terms and for each.

        `mean_change` and `max_change` say how far the predicted probabilities move when the slopes are freed.

        They are the weighted mean and the maximum, over people, of the largest change in any category's probability.
        Terms that are already `nonparallel` are left out. Brant's test compares a binary fit at each cut, on the
        model's link. The likelihood ratio compares the fit with one that has free slopes, and Wald's test is of equal
        slopes in that model or, in a cumulative model with robust errors, in Brant's fits with their joint sandwich.

        Examples
        --------
        >>> fit = pt.ordered("party_id ~ age + income", pt.datasets.anes96())
        >>> tests = fit.test_parallel()
        """
        return as_result(parallel_slopes.parallel_table(self._fitted, method))

    # Measures and checks

    @property
    def aic(self) -> float:
        """Akaike's criterion. It is NaN under sampling weights. A linear model's variance counts as a parameter."""
        return criteria(self._fitted)["aic"]

    @property
    def bic(self) -> float:
        """Schwarz's criterion, whose n counts people, or choice sets. It is NaN under sampling weights."""
        return criteria(self._fitted)["bic"]

    @declared
    def stats(self) -> pd.Series:
        """Every measure of fit that applies to the model, by name.

        With L and L0 the log-likelihoods of the model and the null model, k its `parameters` and n its `people`:

        - deviance: the sum of squared deviance residuals, against the saturated table for grouped rows.
        - mcfadden, adj_mcfadden: 1 - L / L0, and 1 - (L - k) / L0.
        - cox_snell, nagelkerke: 1 - exp(-2 (L - L0) / n), and the same over its maximum.
        - mckelvey_zavoina: the share of latent variance explained, in binary and parallel cumulative models but the
          cauchit.
        - tjur: in binary models, the mean predicted probability of events less that of non-events.
        - aic, bic, hqic: -2 L plus 2 k, k log n, or 2 k log log n. Their `_per_obs` forms are divided by n.
        - log_loss: -L / n.
        - correct, accuracy: the people whose likeliest outcome is the one observed, and their share.
        - relative_accuracy: accuracy over that of always choosing the commonest outcome.

        The null model keeps the offset, and estimates any dispersion again. Without an intercept it has every
        coefficient at zero, so R² is uncentred, but columns that add up to a constant count as an intercept. A
        pseudo-R² is NaN where the null model fits perfectly.

        The test of all slopes is a likelihood ratio, penalised in a Firth fit. With robust or clustered errors it is
        Wald's test, which is NaN if there are too few clusters. Linear models get an F, and survey designs the adjusted
        F.

        Grouped counts give the same pseudo-R², log loss and accuracy as a row for each person, but `loglik` and the
        criteria include the multinomial coefficients. Under sampling weights the criteria and `adj_mcfadden` are NaN,
        and `correct`, like `confusion`, is a sum of weights.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> measures = fit.stats()
        """
        return all_measures(self._fitted)

    @declared
    def confusion(self) -> pd.DataFrame:
        """People by their observed outcome (rows) and their likeliest outcome (columns).

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> counts = fit.confusion()
        """
        return classification.confusion_table(self._fitted)

    @declared
    def roc(self) -> Result:
        """The ROC curve: the `sensitivity` and `specificity` of predicting an outcome from each `threshold` up.

        With several outcomes, each has a curve against the rest.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> curve = fit.roc()
        """
        return as_result(roc_curves.curve_table(self._fitted))

    @declared
    def auc(self, *, level: asked.Level = 0.95) -> Result:
        """The area under each ROC curve, or c statistic, with DeLong's error or that of the clusters or design.

        Rows count by their weights, and the predictions are taken as given. The interval is found on the logit scale.
        Over 2 million streamed rows have their log odds rounded to five decimals.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> area = fit.auc()
        """
        return as_result(roc_curves.area_estimates(self._fitted).frame(level))

    @declared
    def test_fit(self, *, groups: asked.Groups = 10) -> Result:
        """Tests of goodness of fit. A small `p_value` says that the model misses something.

        Categories get Hosmer and Lemeshow's test; counts get overdispersion, and observed against predicted
        frequencies; a linear model gets constant variance. Grouped rows and tables of counts also get Pearson's test
        and the deviance. A choice model gets observed against predicted choices.

        For g `groups` and c outcomes, the degrees of freedom are:

        - Hosmer and Lemeshow's test: g - 2. Its multinomial form has (g - 2)(c - 1), and a row for each `base`, on
          which its groups depend. Its ordinal form groups by expected level, and has (g - 2)(c - 1) + c - 2.
        - Overdispersion, the likelihood ratio against the Poisson or binomial: half 0 and half 1, since the null is a
          bound.
        - Observed against predicted frequencies or choices: the cells, less what estimation fixes. Counts above 50 are
          pooled, and alternatives are grouped by their probability.
        - Pearson's test and the deviance: free cells less parameters. The deviance needs four in five cells to expect 5
          or more, and smaller grouped rows get Pearson's test alone.
        - Constant variance, in Koenker's form of Breusch and Pagan's test on the fitted values: 1.

        Equal predictions stay in one group, so ties can leave fewer groups, and the order of the rows never matters.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> tests = fit.test_fit()
        """
        return as_result(goodness_of_fit.goodness_table(self._fitted, groups))

    @declared
    def explain(self, *, level: asked.Level = 0.95) -> "explanation.Explanation":
        """Each coefficient as a plain sentence, with its interval. The result prints, and has a `frame`.

        A sentence gives a ratio where the model has one (odds, rates, or the hazard of a binary cloglog), and otherwise
        a change on the link's scale. A logarithm is read as a doubling, and a main effect in an interaction says where
        it holds. The parts of a polynomial or spline have no meaning alone, so their sentences point to
        `marginal_effects`.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> sentences = fit.explain()
        """
        return explanation.explain(self._fitted, self.coef(level=level), level)

    @declared
    def describe(self) -> "description.Description":
        """`pt.describe` of the formula's columns, in the rows used.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> means = fit.describe().numbers
        """
        return description.describe_rows(self._fitted)

    @declared
    def table1(
        self,
        columns: described.Variables = None,
        by: described.FitGroups = True,
        *,
        medians: described.Medians = None,
        compare: described.Comparison = "test",
        percent: described.Percent = "column",
        total: described.ShowTotal = True,
        show_missing: described.ShowMissing = True,
        title: shown.Title = "",
        digits: shown.Digits = None,
        rename: shown.Rename = None,
        labels: shown.ShowLabels = True,
        notes: shown.Notes = None,
    ) -> "first_table.Table1":
        """`pt.table1` of the model's variables, with the rows, weights and survey design that it used.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> table = fit.table1(medians="income")
        """
        appearance = first_table.Appearance(
            medians, compare, percent, total, show_missing, title, digits, rename, labels, notes
        )
        return first_table.table1_of(table1_sources.of_fit(self._fitted, columns, by), appearance)

    @declared
    def diagnose(self) -> "checks.Diagnosis":
        """Run the checks that suit the model. The result prints what to do, and has a `frame`.

        The checks warn when:

        - A coefficient is infinite, undetermined or aliased, or the design gives it no error.
        - There are under 30 clusters, outside a survey design.
        - A level, or a cell of an interaction, has under 5 cases of an outcome (events, for counts).
        - A predictor has 3 to 12 whole values, and either a robust score test on at most about 20,000 rows rejects its
          straight line, or its name, such as `region`, suggests categories.
        - The rarest outcome has under 10 cases for each slope of an equation.
        - A predictor's variance inflation factor is over 10. Its levels and powers count as one, interactions are left
          out, and a choice model's is measured within sets.
        - 5% of the rows or more were left out for gaps, or imputations are fewer than the percentage of missing
          information.
        - A Cook's distance is over 0.5. Rows are numbered from 1, as in the source.
        - The Wald form of `test_iia` rejects, which it seldom does: run `test_iia` for a closer look.
        - A nest's dissimilarity is above 1, or more draws move an estimate by over 0.1 standard errors.
        - `test_parallel` or `test_fit` rejects. Overdispersion and unequal variance count only if the errors are not
          robust.
        - Another link raises the log-likelihood by 5, and moves predictions by a percentage point on average. A large
          multinomial logit is not refitted as a probit.

        Choice models have no check of sparse cells, codes, events or influential rows. A test rejects at 1%. On enough
        rows every model is rejected, so its chi-squared must also exceed its degrees of freedom by 0.001 for each
        person.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> findings = fit.diagnose()
        """
        return checks.diagnose(self._fitted)

    # Random effects

    @declared
    def random_effects(self, *, level: asked.Level = 0.95) -> pd.DataFrame:
        """Each group's likeliest effects given its rows, with errors that take the parameters as known.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + (1 | income)", pt.datasets.anes96(), event="Dole")
        >>> effects = fit.random_effects()
        """
        return as_result(mixed.effect_table(self._fitted, level))

    @declared
    def icc(self, *, level: asked.Level = 0.95) -> Result:
        """The intraclass correlation: that of two observations in one group, with any random slopes' columns at zero.

        Its `scale` is the latent variable for categories, and otherwise the outcome.

        For counts it is that of the average row.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + (1 | income)", pt.datasets.anes96(), event="Dole")
        >>> correlations = fit.icc()
        """
        return as_result(mixed.intraclass_table(self._fitted, level))

    @declared
    def test_variances(self) -> Result:
        """The likelihood-ratio test of each random effect, with a p-value that allows for the bound at zero.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + (1 | income)", pt.datasets.anes96(), event="Dole")
        >>> tests = fit.test_variances()
        """
        return as_result(mixed.variance_table(self._fitted))

    @declared
    def for_group(self, group: asked.Group = "own") -> Self:
        """The same fit, with predictions, effects and residuals for a given group and not averaged over all groups.

        The effects of any factor that is not named are still averaged over. Errors allow for the group's being
        estimated. `auc`, `roc`, `confusion` and `plot_fit` still judge the predictions for the population.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + (1 | income)", pt.datasets.anes96(), event="Dole")
        >>> within = fit.for_group({"income": 20}).marginal_effects()
        >>> fitted = fit.for_group("own").predict()
        """
        return replace(self, _fitted=mixed.for_group(self._fitted, group))

    # Choice models

    @declared
    def shares(
        self,
        data: asked.NewData = None,
        *,
        at: asked.Attributes = None,
        scale: asked.Scale = None,
        add: asked.Add = None,
        remove: asked.Remove = None,
        by: asked.By = None,
        calibrate: asked.Calibrate = None,
        level: asked.Level = 0.95,
    ) -> Result:
        """Each alternative's predicted share of the choices, with its interval, after any changes.

        With a change come the columns `baseline`, `change` and `change_error`.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> fit = pt.conditional_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode")
        >>> dearer_flights = fit.shares(scale={"cost": {"air": 1.1}})
        """
        table = choice_shares.share_estimates(
            self._fitted, data, at=at, scale=scale, add=add, remove=remove, by=by, calibrate=calibrate
        )
        return as_result(table.frame(level))

    @declared
    def logsums(
        self,
        data: asked.NewData = None,
        *,
        at: asked.Attributes = None,
        scale: asked.Scale = None,
        add: asked.Add = None,
        remove: asked.Remove = None,
        by: asked.By = None,
        calibrate: asked.Calibrate = None,
        level: asked.Level = 0.95,
    ) -> Result:
        """The expected maximum utility of a choice, on average, after any changes of `shares`.

        Utility has no natural zero, so only changes and differences mean anything.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> fit = pt.conditional_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode")
        >>> without_trains = fit.logsums(remove="train")
        """
        table = surplus.logsum_estimates(
            self._fitted, data, at=at, scale=scale, add=add, remove=remove, by=by, calibrate=calibrate
        )
        return as_result(table.frame(level))

    @declared
    def consumer_surplus(
        self,
        price: asked.Price,
        *,
        at: asked.Attributes = None,
        scale: asked.Scale = None,
        add: asked.Add = None,
        remove: asked.Remove = None,
        by: asked.By = None,
        calibrate: asked.Calibrate = None,
        data: asked.NewData = None,
        level: asked.Level = 0.95,
    ) -> Result:
        """What any changes of `shares` are worth for each choice, on average, in units of `price`.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> fit = pt.conditional_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode")
        >>> shorter_waits = fit.consumer_surplus("cost", scale={"wait": {"train": 0.5}})
        """
        table = surplus.surplus_estimates(
            self._fitted, data, price, at=at, scale=scale, add=add, remove=remove, by=by, calibrate=calibrate
        )
        return as_result(table.frame(level))

    @declared
    def held_out(self, data: asked.HeldOut) -> pd.Series:
        """How well the model predicts choices that it was not fitted on: log-likelihood, accuracy and Brier score.

        Each set is predicted alone, as for a person whose other choices are not known.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> some, others = trips[trips.traveller % 3 > 0], trips[trips.traveller % 3 == 0]
        >>> fit = pt.conditional_logit("chosen ~ cost + wait", some, group="traveller", alternative="mode")
        >>> measures = fit.held_out(others)
        """
        return held_out.held_out_measures(self._fitted, data)

    @declared
    def elasticities(
        self,
        variables: asked.Variables = None,
        *,
        alternatives: asked.Alternatives = None,
        at: asked.Attributes = None,
        by: asked.By = None,
        calibrate: asked.Calibrate = None,
        data: asked.NewData = None,
        level: asked.Level = 0.95,
    ) -> Result:
        """The percentage change in the share of `outcome` when a variable rises by 1% for `alternative`.

        The column `kind` is `own`, `cross` or, for the chooser's own variable, `chooser`.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> fit = pt.conditional_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode")
        >>> to_air_fares = fit.elasticities("cost", alternatives="air")
        """
        table = choice_shares.elasticity_estimates(
            self._fitted, data, variables, alternatives=alternatives, at=at, by=by, calibrate=calibrate
        )
        return as_result(table.frame(level))

    @declared
    def willingness_to_pay(
        self,
        price: asked.Price,
        terms: asked.ValuedTerms = None,
        *,
        at: asked.Moderators = None,
        quantiles: asked.Quantiles = None,
        level: asked.Level = 0.95,
        method: asked.RatioInterval = "delta",
    ) -> Result:
        """What one more unit of each term is worth in units of `price`: minus the ratio of their coefficients.

        In a mixed logit it is the mean over people, and with latent classes there is a row for each and for `all`.
        An attribute that interacts with other columns is valued at values of those, which the table shows.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> fit = pt.conditional_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode")
        >>> value_of_time = fit.willingness_to_pay("cost", "wait")
        """
        table = willingness.willingness_table(
            self._fitted, price, terms, at=at, quantiles=quantiles, level=level, method=method
        )
        return as_result(table)

    @declared
    def test_nests(self, method: asked.TestMethod = None) -> Result:
        """Test a nested logit against the conditional logit.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> nests = {"ground": ["train", "bus", "car"]}
        >>> fit = pt.nested_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode", nests=nests)
        >>> test = fit.test_nests()
        """
        return as_result(nests.nests_table(self._fitted, method))

    @declared
    def individual_coefficients(self) -> pd.DataFrame:
        """In a mixed or latent class logit, each person's coefficients given their choices: their mean and `sd`.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> random = {"wait": "normal"}
        >>> fit = pt.mixed_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode", random=random)
        >>> people = fit.individual_coefficients()
        """
        if "class_shares" in self._fitted.model.offers:
            return latent_classes.person_table(self._fitted)
        return random_coefficients.person_table(self._fitted)

    @declared
    def check_draws(self, draws: asked.MoreDraws = None) -> pd.DataFrame:
        """Refit a mixed logit with more draws. `moved` says how far each estimate moves, in standard errors.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> random = {"wait": "normal"}
        >>> fit = pt.mixed_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode", random=random)
        >>> movement = fit.check_draws()
        """
        return random_coefficients.draws_table(self._fitted, draws)

    @declared
    def class_shares(self, *, level: asked.Level = 0.95) -> Result:
        """In a latent class logit, the share of people in each class.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> fit = pt.latent_class_logit("chosen ~ cost + wait - 1", trips, group="traveller", alternative="mode")
        >>> shares = fit.class_shares()
        """
        return as_result(latent_classes.class_share_estimates(self._fitted).frame(level))

    @declared
    def class_probabilities(self) -> pd.DataFrame:
        """In a latent class logit, each person's probability of each class given their choices, and the `likeliest`.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> fit = pt.latent_class_logit("chosen ~ cost + wait - 1", trips, group="traveller", alternative="mode")
        >>> posteriors = fit.class_probabilities()
        """
        return latent_classes.posterior_table(self._fitted)

    @declared
    def compare_classes(self, classes: asked.ComparedClasses = None) -> Result:
        """Fit a latent class logit again with other numbers of classes. The lowest `bic` is the usual choice.

        `entropy` is 1 where everyone's class is certain, and `reached` counts the starts that found the maximum.

        Examples
        --------
        >>> trips = pt.datasets.travel_mode()
        >>> fit = pt.latent_class_logit("chosen ~ cost + wait - 1", trips, group="traveller", alternative="mode")
        >>> table = fit.compare_classes(3)
        """
        return as_result(latent_classes.comparison_table(self._fitted, classes))

    # Tables, plots and files. Matplotlib is slow to import, so what needs it is imported on first use.

    @declared
    def summary(
        self,
        *,
        level: asked.Level = 0.95,
        exponentiate: asked.Exponentiate = False,
        digits: shown.Digits = None,
        intervals: asked.Intervals = None,
    ) -> Table:
        """The regression table that `print` shows, to print or to `save`.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> fit.summary(exponentiate=True).save("odds_ratios.docx")
        """
        return summary_table(self._fitted, level, exponentiate, digits, intervals)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().to_html()

    @declared
    def plot_coef(
        self,
        terms: shown.Terms = None,
        *,
        omit: shown.Omit = None,
        rename: shown.Rename = None,
        outcomes: shown.Outcomes = None,
        exponentiate: asked.Exponentiate = False,
        level: asked.Level = 0.95,
        numbers: shown.Numbers = False,
        reference: shown.ShowReference = False,
        ax: shown.Axes = None,
    ) -> "Figure":
        """Coefficients with their intervals. Intercepts and cut points appear only if `terms` names them.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> figure = fit.plot_coef(exponentiate=True)
        """
        from polytome.report.plots.of_fit import plot_coef
        from polytome.report.plots.of_results import Look

        look = Look(level, terms, omit, rename or {}, outcomes, numbers, reference, ax)
        return plot_coef(self._fitted, look, exponentiate)

    @declared
    def plot_effects(
        self,
        variables: Effects = None,
        *,
        rename: shown.Rename = None,
        outcomes: shown.Outcomes = None,
        level: asked.Level = 0.95,
        at: asked.At = None,
        by: asked.By = None,
        change: asked.Change = None,
        data: asked.NewData = None,
        kind: asked.Quantity = "response",
        counts: asked.Counts = None,
        pairwise: asked.Pairwise = False,
        along: shown.Along = None,
        numbers: shown.Numbers = False,
        reference: shown.ShowReference = False,
        ax: shown.Axes = None,
    ) -> "Figure":
        """Marginal effects with their intervals, computed as in `marginal_effects`.

        They are curves if `along` names a predictor, or if `at` gives a number three or more values.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> figure = fit.plot_effects(change="sd")
        >>> figure = fit.plot_effects("income", along="age")
        """
        from polytome.report.plots.of_fit import plot_effects
        from polytome.report.plots.of_results import Look

        options = changed(
            Fit.plot_effects, at=at, by=by, change=change, data=data, kind=kind, counts=counts, pairwise=pairwise
        )
        look = Look(level, None, None, rename or {}, outcomes, numbers, reference, ax)
        return plot_effects(self._fitted, look, variables, along, **options)

    @declared
    def plot_predictions(
        self,
        x: shown.Axis,
        by: shown.Curves = None,
        *,
        values: shown.AxisValues = None,
        at: asked.At = None,
        outcomes: shown.Outcomes = None,
        data: asked.NewData = None,
        level: asked.Level = 0.95,
        alternative: shown.MovedAlternative = None,
        rename: shown.Rename = None,
        ax: shown.Axes = None,
    ) -> "Figure":
        """The average prediction along a predictor, with bands.

        One of the columns in `at` may have several values, and gets a curve for each.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> figure = fit.plot_predictions("income", at={"age": [30, 60]})
        """
        from polytome.report.plots.of_fit import plot_predictions
        from polytome.report.plots.of_results import Look

        look = Look(level, rename=rename or {}, outcomes=outcomes, ax=ax)
        return plot_predictions(self._fitted, look, x, by, values=values, at=at, data=data, alternative=alternative)

    @declared
    def plot_odds(
        self,
        terms: shown.Terms = None,
        *,
        omit: shown.Omit = None,
        rename: shown.Rename = None,
        per: shown.Per = None,
        level: asked.Level = 0.95,
        ax: shown.Axes = None,
    ) -> "Figure":
        """Long's plot of all of a multinomial's contrasts. A line joins outcomes that a term does not tell apart.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> figure = fit.plot_odds(per={"age": 10})
        """
        from polytome.report.plots.of_fit import plot_odds
        from polytome.report.plots.of_results import Look

        return plot_odds(self._fitted, Look(level, terms, omit, rename or {}, ax=ax), per)

    @declared
    def plot_fit(
        self,
        kind: shown.FitPlot = None,
        *,
        groups: asked.Groups = 10,
        top: shown.Top = None,
        outcomes: shown.Outcomes = None,
        level: asked.Level = 0.95,
        rename: shown.Rename = None,
        ax: shown.Axes = None,
    ) -> "Figure":
        """Observed against predicted: a calibration plot or, for counts, a rootogram.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> figure = fit.plot_fit()
        """
        from polytome.report.plots.of_fit import plot_fit
        from polytome.report.plots.of_results import Look

        return plot_fit(self._fitted, Look(level, rename=rename or {}, outcomes=outcomes, ax=ax), kind, groups, top)

    @declared
    def plot_roc(
        self,
        *,
        outcomes: shown.Outcomes = None,
        level: asked.Level = 0.95,
        rename: shown.Rename = None,
        ax: shown.Axes = None,
    ) -> "Figure":
        """The ROC curve with its area, in a panel for each outcome.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> figure = fit.plot_roc()
        """
        from polytome.report.plots.of_results import Look
        from polytome.report.plots.roc import roc_plot

        return roc_plot(self._fitted, Look(level, rename=rename or {}, outcomes=outcomes, ax=ax))

    @declared
    def plot_random_effects(self, *, level: asked.Level = 0.95, ax: shown.Axes = None) -> "Figure":
        """The caterpillar plot: each group's random effects with their intervals, in rising order.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + (1 | income)", pt.datasets.anes96(), event="Dole")
        >>> figure = fit.plot_random_effects()
        """
        from polytome.report.plots.caterpillar import caterpillar_plot

        return caterpillar_plot(mixed.effect_table(self._fitted, level), level, ax)

    @declared
    def report(
        self,
        path: shown.ReportFile,
        *,
        title: shown.Title = None,
        level: asked.Level = 0.95,
        exponentiate: asked.Exponentiate = False,
    ) -> None:
        """Write one HTML page, which works offline: the table, effects, plots, diagnostics and a data summary.

        An association is called clear if it passes a test at `level` that allows for the predictor's levels and the
        outcomes. Predictions are drawn along the first eight predictors. A part that the model cannot give is left out,
        or says why.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> fit.report("vote.html")
        """
        from polytome.report.page.sections import write_report

        write_report(self._fitted, path, title=title, level=level, exponentiate=exponentiate)

    @declared
    def save(self, path: shown.ModelFile, *, groups: shown.SavedGroups = False) -> None:
        """Write a JSON model file, which holds no rows of the data. Every later release can `load` it.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> fit.save("model.json")
        """
        saving.save_model(self._fitted, self.name, path, groups)

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_fitted": pickling.for_pickle(self._fitted)}
