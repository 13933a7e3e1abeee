"""A warning for a group whose identifier is blank text."""

from collections.abc import Iterable
from functools import partial

from polytome.data.columns import Categorical, DataTable
from polytome.errors import PolytomeWarning
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.plan import Note


def blank_group_notes(fitted: Fitted[Model], columns: Iterable[str]) -> list[Note]:
    """No text in a frame is missing, so a blank is a group like any other. More likely its rows' groups are unknown."""
    tables = fitted.rows("naming the groups").tables
    notes = []
    for name in dict.fromkeys(columns):
        for blank in sorted(set().union(*tables.results(partial(_blanks_in, name)))):
            text = (
                f"The rows in which {name} is blank are taken to be one group. If their groups are unknown, leave "
                f"them out with recode={{{name!r}: {{{blank!r}: None}}}}."
            )
            notes.append(Note(text, PolytomeWarning))
    return notes


def _blanks_in(name: str, table: DataTable) -> set[str]:
    column = table[name]
    if not isinstance(column, Categorical):
        return set()
    return {label for code, label in enumerate(column.labels) if not label.strip() and (column.codes == code).any()}
