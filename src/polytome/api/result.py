"""The frames in which estimates and tests are returned."""

from collections.abc import Mapping

import pandas as pd

from polytome.inference.estimates.adjustment import adjusted
from polytome.inference.estimates.frame import EstimateFrame
from polytome.inference.hypotheses import of_results
from polytome.inference.unadjusted import UnadjustedFrame
from polytome.options import results as asked
from polytome.options.declare import declared
from polytome.report import results as printed
from polytome.report.labels import as_list
from polytome.report.tables.table import Table


class Result(EstimateFrame):
    """A pandas frame of estimates or tests, which prints as a titled table.

    Estimates keep their covariance, so their rows can be tested and combined. An expression names a row by its labels,
    as in `age`, `race[black]` or `[age=30, Democrat]`, or by its present position, as in `b2`. A name that fits
    several rows stands for each in turn. The frame may be filtered and sorted first. Edited rows are refused.

    Brackets are needed unless a label starts with a letter, and rows of different names are paired by their other
    labels. Frames joined by `pd.concat`, and over 200 predictions for single rows, are refused too.

    `attrs` hold the `title`, the `content` (such as `effects`, `predictions`, `shares` or `elasticities`), the `keys`
    that name the rows, and `level`. Averages add `model`, `outcome`, `quantity`, `nobs`, `df`, `variable_labels`,
    `references`, `at_means`, and the names of the `at` and `by` columns.

    Examples
    --------
    >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
    >>> plain = pd.DataFrame(fit.marginal_effects())
    """

    @declared
    def combination(
        self,
        *expressions: asked.RowExpressions,
        level: asked.Level = 0.95,
        log_scale: asked.LogScale = False,
        adjust: asked.Adjust = "none",
    ) -> "Result":
        """Functions of the rows, with errors by the delta method.

        An expression may use + - * / ^ and exp, log, sqrt, abs, logit, expit, sum and mean.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> by_age = fit.predictions(at={"age": [30, 60]})
        >>> ratios = by_age.combination({"Old to young": "[age=60] / [age=30]"}, log_scale=True)
        """
        named: dict[str, str] = {}
        for given in expressions:
            named |= given if isinstance(given, Mapping) else {text: text for text in as_list(given)}
        return as_result(of_results.combination_table(self, named, level, log_scale), adjust)

    @declared
    def wald(self, *restrictions: asked.RowRestrictions) -> "Result":
        """The joint Wald test of restrictions on the rows. An expression with no "=" is set to zero.

        Examples
        --------
        >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96())
        >>> same_effects = fit.marginal_effects(change="sd").wald("age = income")
        """
        return as_result(of_results.wald_table(self, [text for given in restrictions for text in as_list(given)]))

    @declared
    def vcov(self) -> pd.DataFrame:
        """The covariance of the rows' estimates, with the frame's index on both sides.

        Examples
        --------
        >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
        >>> covariance = fit.marginal_effects().vcov()
        """
        return of_results.covariance_table(self)

    def round(self, decimals: int | dict[str, int] | pd.Series = 0, out: None = None) -> pd.DataFrame:
        """A plain frame, since a table would pad the numbers with zeros, and show a p of 0.00 as below 0.001."""
        return pd.DataFrame(self).round(decimals)

    def _table(self) -> Table:
        return printed.result_table(self, most_rows=pd.get_option("display.max_rows"))

    def __repr__(self) -> str:
        return repr(self._table()) if printed.is_result(self) else repr(pd.DataFrame(self))

    def _repr_html_(self) -> str | None:
        return self._table().to_html() if printed.is_result(self) else pd.DataFrame(self)._repr_html_()


class UnadjustedResult(Result, UnadjustedFrame):
    """What `Fit.unadjusted` returns."""


def as_result(frame: pd.DataFrame, adjust: str = "none") -> Result:
    """A frame that `inference` has just made and nobody else holds, with any adjustment of its p-values."""
    frame = adjusted(frame, adjust)
    # A new frame would add a third to the time of `coef`.
    frame.__class__ = Result
    assert isinstance(frame, Result)
    return frame
