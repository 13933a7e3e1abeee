"""The binary fits into which an outcome is split."""

from polytome.api.fit import Fit
from polytome.report.tables.table import Table

# More columns than this are past reading, and slow to lay out.
_MOST_SHOWN = 12


class Fits(dict[str, Fit]):
    """A dict of fits by name, which prints as one table of them."""

    def _table(self) -> Table:
        # Fitting a model should not wait for the code of tables to load.
        from polytome.api.table import table

        names = list(self)[:_MOST_SHOWN]
        notes = [f"These are the first {len(names)} of {len(self):,} fits."] if len(names) < len(self) else []
        return table({name: self[name] for name in names}, title="Separate binary models", notes=notes)

    def __repr__(self) -> str:
        return repr(self._table()) if self else "{}"

    def _repr_html_(self) -> str | None:
        return self._table().to_html() if self else None
