"""Regression for outcomes that are categories or counts.

Each model is a function of a formula and data, and returns a `Fit`. `help(pt.multinomial)` lists a model's options.

    Unranked categories   multinomial, pairwise_logits, one_vs_rest
    Ranked categories     ordered
    Events and shares     binary, binomial, beta_binomial, fractional
    Counts                poisson, negbin, zero_inflated, hurdle, zero_truncated
    Measurements          linear
    Choices from a set    conditional_logit, nested_logit, mixed_logit, latent_class_logit, multinomial_probit,
                          ranked_logit

For data there are `read`, `prepare`, `variable`, `describe`, `table1`, `suggest`, `impute`, `wide_to_long` and
`datasets`, and for fits `table`, `plot`, `findings`, `problems`, `compare`, `lr_test` and `load`.

Examples
--------
>>> import polytome as pt
>>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96(), base="Independent")
>>> effects = fit.marginal_effects()
"""

from importlib import import_module
from typing import TYPE_CHECKING

from polytome.errors import (
    ConvergenceError,
    DataError,
    FormulaError,
    LimitError,
    OptionError,
    PolytomeError,
    PolytomeWarning,
    SeparationWarning,
)

__version__ = "0.1.0"

__all__ = [
    "ConvergenceError",
    "DataError",
    "Fit",
    "FormulaError",
    "LimitError",
    "OptionError",
    "PolytomeError",
    "PolytomeWarning",
    "SeparationWarning",
    "beta_binomial",
    "binary",
    "binomial",
    "compare",
    "conditional_logit",
    "datasets",
    "describe",
    "findings",
    "fractional",
    "hurdle",
    "impute",
    "latent_class_logit",
    "linear",
    "load",
    "lr_test",
    "mixed_logit",
    "multinomial",
    "multinomial_probit",
    "negbin",
    "nested_logit",
    "one_vs_rest",
    "ordered",
    "pairwise_logits",
    "plot",
    "plot_imputation",
    "poisson",
    "prepare",
    "problems",
    "ranked_logit",
    "read",
    "suggest",
    "table",
    "table1",
    "variable",
    "wide_to_long",
    "zero_inflated",
    "zero_truncated",
]

_MODULES = {
    "Fit": "fit",
    "compare": "compare",
    "describe": "describe",
    "findings": "guidance",
    "impute": "impute",
    "load": "load",
    "lr_test": "table",
    "plot": "plot",
    "plot_imputation": "impute",
    "prepare": "prepare",
    "problems": "guidance",
    "read": "reading",
    "suggest": "guidance",
    "table": "table",
    "table1": "table1",
    "variable": "guidance",
    "wide_to_long": "reshape",
}
"""The module of `api` that holds each name, other than `api.models`."""

if TYPE_CHECKING:
    from polytome import datasets
    from polytome import sklearn as sklearn
    from polytome.api.compare import compare
    from polytome.api.describe import describe
    from polytome.api.fit import Fit
    from polytome.api.guidance import findings, problems, suggest, variable
    from polytome.api.impute import impute, plot_imputation
    from polytome.api.load import load
    from polytome.api.models.categories import (
        beta_binomial,
        binary,
        binomial,
        multinomial,
        one_vs_rest,
        ordered,
        pairwise_logits,
    )
    from polytome.api.models.choice import (
        conditional_logit,
        latent_class_logit,
        mixed_logit,
        multinomial_probit,
        nested_logit,
        ranked_logit,
    )
    from polytome.api.models.counts import hurdle, negbin, poisson, zero_inflated, zero_truncated
    from polytome.api.models.quantities import fractional, linear
    from polytome.api.plot import plot
    from polytome.api.prepare import prepare
    from polytome.api.reading import read
    from polytome.api.reshape import wide_to_long
    from polytome.api.table import lr_test, table
    from polytome.api.table1 import table1
else:
    # Hidden from type checkers, which would otherwise accept any name.
    def __getattr__(name: str) -> object:
        """Import each name on first use, so that `import polytome` loads no numerical library."""
        if name in ("datasets", "sklearn"):
            return import_module(f"polytome.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'polytome' has no attribute {name!r}{_advice(name)}")
        found = globals()[name] = getattr(import_module(f"polytome.api.{_MODULES.get(name, 'models')}"), name)
        return found

    def _advice(name: str) -> str:
        """For the name of another program's command, such as logit."""
        models = [own for own in __all__ if own.islower() and own not in (*_MODULES, "datasets")]
        advice = import_module("polytome.options.habits").advice_on_name(name, models)
        return "" if advice is None or name.startswith("_") else f". {advice}"

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
