"""Where a new data step goes among the others."""

import re
from collections.abc import Collection, Sequence

from polytome.app.analysis.description import Step, as_options
from polytome.app.analysis.entries import as_entry
from polytome.app.analysis.formulas import names_in

_MATCHING = re.compile(r"==|!=|\bin\b")


def placed(step: Step, steps: Sequence[Step]) -> tuple[Step, ...]:
    """Last, except that what is missing is settled before an imputation or a new variable takes -99 for a value."""
    best = (*steps, step)
    recodes = step.by_column("recode")
    if len(recodes) != 1:
        return best
    [(column, given)] = recodes.items()
    codes = as_options(given)
    if any(new not in (None, old) for old, new in codes.items()):
        return best
    for place, earlier in reversed(list(enumerate(steps))):
        if _must_come_first(earlier, column, codes):
            break
        column = next((old for old, new in earlier.by_column("rename").items() if new == column), column)
        if earlier.function == "impute" or _expressions_of(earlier, column):
            best = (*steps[:place], Step("prepare", {"recode": {column: codes}}), *steps[place:])
    return best


def _expressions_of(step: Step, column: str) -> list[str]:
    """Those that make a new variable from the column."""
    return [text for text in map(str, step.by_column("new").values()) if column in names_in(text)]


def _must_come_first(step: Step, column: str, codes: Collection[str]) -> bool:
    """Whether the step gives the column these codes, or looks for one of them, as `income == -99` does."""
    if step.function != "prepare":
        return step.function != "impute"
    if column in step.by_column("new") or step.options.get("numbers") in (column, [column]):
        return True
    if any(as_entry(new) in codes for new in as_options(step.by_column("recode").get(column)).values()):
        return True
    tests = filter(_MATCHING.search, _expressions_of(step, column))
    return any(re.search(rf"(?<![\w.]){re.escape(code)}(?!\w)", text) for text in tests for code in codes)
