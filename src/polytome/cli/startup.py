"""A quick start: modules that most commands never use are loaded on first use.

Only the command line does this, since it has the process to itself. It holds for a module that is imported whole, as
in `from polytome.storage import saving`, and ends when a name is taken from it. A module's first use has to be
on the main thread, since before Python 3.12.3 two threads could load it at once.
"""

import importlib.util
import sys

DEFERRED = (
    # Importing SciPy would load these two.
    "numpy.f2py",
    "numpy.testing",
    "polytome.inference.effects.results",
    "polytome.inference.diagnostics.goodness_of_fit",
    "polytome.inference.diagnostics.roc",
    "polytome.inference.specific.iia.run",
    "polytome.inference.specific.nests",
    "polytome.inference.specific.random_effects",
    "polytome.inference.specific.parallel_slopes",
    "polytome.inference.hypotheses.levels",
    "polytome.inference.hypotheses.of_results",
    "polytome.inference.hypotheses.terms",
    "polytome.inference.hypotheses.wald",
    "polytome.inference.specific.random_coefficients",
    "polytome.inference.specific.markets.shares",
    "polytome.inference.specific.willingness.table",
    "polytome.inference.table1.sources",
    "polytome.models.choice.plan",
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
"""Together they would add a sixth to the time of a small fit, half of it for NumPy's two."""


def defer_imports() -> None:
    """This is importlib's own recipe for lazy imports."""
    for name in DEFERRED:
        spec = None if name in sys.modules else importlib.util.find_spec(name)
        if spec is None or spec.loader is None:
            continue
        spec.loader = importlib.util.LazyLoader(spec.loader)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        package, _, short_name = name.rpartition(".")
        setattr(sys.modules[package], short_name, module)
