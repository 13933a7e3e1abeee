"""The labels that a result carries, for the tables and plots that are made of it."""

from polytome.data.code_lists import level_labels
from polytome.models.base import Model
from polytome.models.fitted import Fitted


def labels_of(fitted: Fitted[Model]) -> dict[str, str]:
    """The source's labels by column, and by level, as in `race[2]`, where a label's list of codes names the levels."""
    labels = dict(fitted.labels)
    if not labels:
        return labels
    schema = fitted.model.schema
    for variable in schema.variables.values():
        name = variable.column or variable.factor_column
        if name and name in labels and name not in fitted.model.specification.recode:
            labels |= level_labels(name, labels[name], schema.levels.get(variable.name, ()))
    return labels
