"""A quick start: modules that a plain fit never uses are loaded on first use.

This holds for a module that is imported whole, as in `from polytome.storage import saving`. Together they would add a
quarter to the time of a script that makes one small fit.
"""

import sys
from importlib import import_module

DEFERRED = (
    "polytome.engine.integration.draws",
    "polytome.inference.diagnostics.classification",
    "polytome.inference.diagnostics.goodness_of_fit",
    "polytome.inference.diagnostics.roc",
    "polytome.inference.effects.results",
    "polytome.inference.hypotheses.levels",
    "polytome.inference.hypotheses.of_results",
    "polytome.inference.hypotheses.terms",
    "polytome.inference.hypotheses.wald",
    "polytome.inference.specific.iia.run",
    "polytome.inference.specific.latent_classes",
    "polytome.inference.specific.markets.held_out",
    "polytome.inference.specific.markets.shares",
    "polytome.inference.specific.markets.surplus",
    "polytome.inference.specific.nests",
    "polytome.inference.specific.parallel_slopes",
    "polytome.inference.specific.random_coefficients",
    "polytome.inference.specific.random_effects",
    "polytome.inference.specific.willingness.table",
    "polytome.inference.table1.sources",
    "polytome.models.choice.latent.plan",
    "polytome.models.choice.latent.structure",
    "polytome.models.choice.options",
    "polytome.models.choice.plan",
    "polytome.models.choice.probit.plan",
    "polytome.models.choice.ranked.plan",
    "polytome.models.choice.utility",
    "polytome.models.fixed_effects.absorbed.plan",
    "polytome.models.fixed_effects.matched.plan",
    "polytome.models.mixed.linear.plan",
    "polytome.models.mixed.plan",
    "polytome.models.rowwise.diagnostics.cases",
    "polytome.models.rowwise.diagnostics.counts",
    "polytome.models.rowwise.diagnostics.goodness_of_fit",
    "polytome.models.rowwise.diagnostics.influence",
    "polytome.models.rowwise.diagnostics.refits",
    "polytome.report.checks.run",
    "polytome.report.describe",
    "polytome.report.explain",
    "polytome.report.results",
    "polytome.report.table1",
    "polytome.storage.attach",
    "polytome.storage.kinds",
    "polytome.storage.pickling",
    "polytome.storage.saving",
)


class _StandIn:
    """It passes every use to the module. Unlike importlib's lazy loader, it is safe among threads."""

    __slots__ = ("__name__",)
    __name__: str

    def __init__(self, name: str) -> None:
        object.__setattr__(self, "__name__", name)

    def __getattr__(self, attribute: str) -> object:
        return getattr(import_module(self.__name__), attribute)

    def __setattr__(self, attribute: str, value: object) -> None:
        setattr(import_module(self.__name__), attribute, value)


def defer_imports() -> None:
    for name in DEFERRED:
        if name not in sys.modules:
            package, _, short_name = name.rpartition(".")
            setattr(import_module(package), short_name, _StandIn(name))
