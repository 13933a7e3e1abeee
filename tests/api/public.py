"""Every public function, method and estimator, by name."""

import inspect

import polytome as pt
from polytome.report.tables.table import Table

DECLARED = {
    **{name: getattr(pt, name) for name in pt.__all__ if inspect.isfunction(getattr(pt, name))},
    **{
        f"{owner.__name__}.{name}": method
        for owner in (pt.Fit, Table)
        for name, method in vars(owner).items()
        if inspect.isfunction(method) and not name.startswith("_")
    },
    **{name: getattr(pt.sklearn, name) for name in pt.sklearn.__all__},
}
