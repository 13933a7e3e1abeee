"""The last step before a model sees a table: apply `recode`, then refuse what could be read in two ways."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from polytome.arrays import Bools, Ints
from polytome.data.advice import Advice, Problem, Remedy, as_categories, as_missing, as_true_values, merged
from polytome.data.coding import Coding
from polytome.data.columns import Categorical, Column, DataTable, Numeric, label_of
from polytome.data.missing_codes import looks_reserved, missing_codes, no_answer_labels
from polytome.data.names import fold
from polytome.data.numerals import EXACT_DIGITS, SPREADSHEET_ERRORS, is_identifier, number_in, reads_either_way
from polytome.data.recode import Recode, changes_by_column, recoded
from polytome.errors import DataError, listing

FEW_LEVELS = 20
"""Up to so many numbers or dates written as text are taken for categories."""
MANY_IDENTIFIERS = 1_000
"""Categories past this count are identifiers, which may well differ only in case."""

_BAND = re.compile(r"[<>≤≥]=? ?[\d.]+|[\d.]+ ?(\+|[-–] ?[\d.]+|(or|and|to) .+)|(under|over|\w+ than) [\d.]+", re.I)
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d\d:\d\d:\d\d)([ T].*)?")
_ONE_COMMA = re.compile(r"-?\d+,\d+")
_UNITS = frozenset("%$€£¥")
_FORMATTED = re.compile(r"[-+−(]?[$€£¥]? ?-?\d[\d.,'’\s]*[%$€£]?\)?")


def recode_and_check(
    table: DataTable,
    *,
    recode: Recode | None = None,
    levels: Mapping[str, Sequence[object]] | None = None,
    factors: Collection[str] = (),
) -> DataTable:
    """Recode the table, and raise a DataError for the first column that is ambiguous.

    Columns in `factors` or `levels` are categories on purpose, so they may look like numbers or hold any code.
    """
    for name, changes in changes_by_column(table, recode):
        column = table[name]
        # Positions copy no rows, where a slice would keep them all alive.
        before = {**table.before_recode, name: column.take(np.zeros(0, np.intp))}
        table = replace(table.with_columns({name: recoded(column, changes)}), before_recode=before)
    levels = levels or {}
    for name in table.columns:
        column = _whole_column(table, name)
        on_purpose = name in factors or name in levels
        if isinstance(column, Numeric):
            if column.value_labels and not on_purpose:
                refuse_missing_codes(table, name)
        elif column.kind == "text":
            _refuse_spreadsheet_errors(table, name, column, levels.get(name, ()))
            if not on_purpose:
                _refuse_quantities(table, name, column)
            if not on_purpose or len(column.labels) <= MANY_IDENTIFIERS:
                _refuse_lookalikes(table, name, column, levels.get(name, ()))
    return table


@dataclass(frozen=True)
class NoAnswers:
    """The values of a column that stand for no answer, such as 98 for "Don't know"."""

    name: str
    labels: tuple[str, ...]
    codes: Mapping[str, float]
    """By label, where the labels have codes."""
    every_code: tuple[float, ...] = ()
    """Several codes of a quantity may share a label."""

    def key(self, label: str) -> str:
        """The label as a key of `recode`."""
        return label_of(self.codes[label]) if label in self.codes else repr(label)

    @property
    def remedy(self) -> str:
        keys = list(map(label_of, self.every_code)) or list(map(self.key, self.labels))
        removal = ", ".join(f"{key}: None" for key in keys)
        what = listing(self.labels) if len(self.labels) > 1 else "it"
        return (
            f"Make {what} missing with recode={{{self.name!r}: {{{removal}}}}}, "
            f"or in every column with missing=[{', '.join(keys)}]"
        )

    @property
    def remedies(self) -> list[Remedy]:
        values = list(map(label_of, self.every_code)) or list(self.labels)
        return [as_missing(self.name, values), as_true_values(self.name, values)]

    def keeping(self, label: str) -> str:
        return f"If it is a true value, recode={{{self.name!r}: {{{self.key(label)}: {self.key(label)}}}}} keeps it."

    def rows(self, column: Column) -> Bools:
        if isinstance(column, Numeric):
            return np.isin(column.values, self.every_code)
        return np.array([*(label in self.labels for label in column.labels), False])[column.codes]

    def only(self, labels: Collection[str]) -> "NoAnswers | None":
        kept = tuple(label for label in self.labels if label in labels)
        gone = {code for label, code in self.codes.items() if label not in kept}
        codes = {label: code for label, code in self.codes.items() if label in kept}
        every_code = tuple(code for code in self.every_code if code not in gone)
        return replace(self, labels=kept, codes=codes, every_code=every_code) if kept else None

    def without(self, values: Iterable[object], column: Column) -> "NoAnswers | None":
        """Those that none of the values names, if any are left."""
        coding = Coding.of(column)
        return self.only(set(self.labels).difference(*map(coding.meanings, values)))


def no_answers(
    table: DataTable, name: str, changes: Mapping[object, object] | None = None, *, as_quantity: bool = False
) -> NoAnswers | None:
    """A column's values for no answer, if it has any. Those that `changes` recoded a value to are true values.

    In a quantity any far code would have great leverage. In a ranking the distance itself does no harm.
    """
    column = _whole_column(table, name)
    if isinstance(column, Numeric):
        values, labels = column.values, column.value_labels
    elif column.numbers is not None:
        # The whole scale is judged, whichever of its points these rows happen to have.
        values = np.array(column.numbers)
        pairs = zip(column.numbers, column.labels, strict=True)
        labels = {code: label for code, label in pairs if number_in(label) != code}
    elif column.kind == "ordered" and (worded := no_answer_labels(column.labels)):
        return NoAnswers(name, worded, {}).without((changes or {}).values(), column)
    else:
        return None
    far = missing_codes(values, labels)
    every_code = [code for code in far if as_quantity or looks_reserved(code, labels[code])]
    if not every_code:
        return None
    codes: dict[str, float] = {}
    for code in every_code:
        codes.setdefault(labels[code], code)
    return NoAnswers(name, tuple(codes), codes, tuple(every_code)).without((changes or {}).values(), column)


def refuse_missing_codes(table: DataTable, name: str, changes: Mapping[object, object] | None = None) -> None:
    """Raise if a labelled column that is about to be used as a quantity holds a code such as 98 for "Don't know"."""
    found = no_answers(table, name, changes, as_quantity=True)
    if found is None or not found.codes:
        return
    column = _whole_column(table, name)
    rows = found.rows(column)
    if not rows.any():
        return
    label = label_in_row(column, int(rows.argmax()))
    key = found.key(label)
    finding = (
        f"Column {name!r} would be used as a quantity, but its code {key} means {label!r} "
        f"(first in row {_first_row(table, name, rows)})."
    )
    in_words = f"{found.remedy}, or write C({name}) for categories. {found.keeping(label)}"
    raise DataError(Advice.of(finding, in_words, name, [*found.remedies, as_categories(name)]))


def label_in_row(column: Column, row: int) -> str:
    """The label of a row's category, or of its number, which must have one."""
    if isinstance(column, Categorical):
        return column.labels[int(column.codes[row])]
    return column.value_labels[float(column.values[row])]


def _whole_column(table: DataTable, name: str) -> Column:
    """The column or, where the table is one chunk of many, the distinct values of them all."""
    overview = table[name].overview
    return table[name] if overview is None else overview.column


def _first_row(table: DataTable, name: str, rows: Bools) -> str:
    return f"{(table[name].overview or table).row_number(int(rows.argmax())):,}"


def _counts(table: DataTable, name: str, column: Categorical) -> Ints:
    """The number of rows with each label."""
    present = column.codes >= 0
    overview = table[name].overview
    weights = None if overview is None else overview.counts[present]
    return np.bincount(column.codes[present], weights, len(column.labels)).astype(np.int64)


def _refuse_spreadsheet_errors(table: DataTable, name: str, column: Categorical, listed: Sequence[object]) -> None:
    for label in sorted(SPREADSHEET_ERRORS.intersection(column.labels).difference(listed)):
        if (rows := column.codes == column.labels.index(label)).any():
            finding = f"Column {name!r} has the spreadsheet error {label!r} in row {_first_row(table, name, rows)}."
            in_words = f"Correct it, or make it missing with recode={{{name!r}: {{{label!r}: None}}}}."
            raise DataError(Advice.of(finding, in_words, name, [as_missing(name, [label])]))


def _appearance(label: str) -> str:
    """What is left of a label without its case, its invisible characters and a final full stop."""
    words = " ".join(unicodedata.normalize("NFKC", label).split())
    return fold(words if words.isprintable() else "".join(filter(str.isprintable, words))).removesuffix(".")


def _refuse_lookalikes(table: DataTable, name: str, column: Categorical, listed: Sequence[object]) -> None:
    folded = list(map(_appearance, column.labels))
    if len(set(folded)) == len(folded):
        return
    kept_apart = set(map(label_of, listed))
    counts = _counts(table, name, column)
    commonest: dict[str, str] = {}
    for level in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        label = column.labels[level]
        usual = commonest.setdefault(folded[level], label)
        if usual != label and not {usual, label} <= kept_apart:
            difference = "letter case" if usual.casefold() == label.casefold() else "how they were typed"
            finding = (
                f"Column {name!r} has the labels {usual!r} and {label!r} (first in row "
                f"{_first_row(table, name, column.codes == level)}), which differ only in {difference}."
            )
            in_words = (
                f"Merge them with recode={{{name!r}: {{{label!r}: {usual!r}}}}}, or list both in levels to keep them "
                "apart."
            )
            raise DataError(Advice.of(finding, in_words, name, [merged(name, usual, label, usual)]))


def _refuse_quantities(table: DataTable, name: str, column: Categorical) -> None:
    """Text that is really numbers or dates must not become a factor by accident."""
    if not any(char.isdigit() for label in column.labels for char in label[:3]):
        return
    counts = _counts(table, name, column)
    rows = {label: int(count) for label, count in zip(column.labels, counts, strict=True) if count}
    words = [label for label in rows if number_in(label) is None]

    def where(label: str) -> str:
        return f"{label!r} in row {_first_row(table, name, column.codes == column.labels.index(label))}"

    overview = table[name].overview
    doubt = _doubtful_marks(rows, words, where)
    if words:
        in_first_row = _first_row(table, name, column.codes == column.labels.index(words[0])).split()[0] == "1"
        doubt = doubt or _dates_or_amounts(rows, words, where) or _strays(name, rows, words, where, in_first_row)
    else:
        doubt = doubt or _numbers_as_text(rows, where, overview is not None and overview.may_be_numbers)
    if not doubt:
        return
    in_words = f"or write C({name}) if its values are categories."
    message = Advice.of(f"Column {name!r} {doubt},", in_words, name, ())
    own = doubt.problem if isinstance(doubt, Advice) else Problem(f"{doubt}.")
    message.problem = Problem(f"Column {name!r} {own.text}", name, None, (*own.remedies, as_categories(name)))
    raise DataError(message)


# Each of these gives a finding and its remedy, or None. `rows` counts each label, and `words` are those that are no
# plain numbers. `where` quotes a label with its first row.


def _doubtful_marks(rows: Mapping[str, int], words: list[str], where: Callable[[str], str]) -> str | None:
    doubtful = [label for label in words or rows if reads_either_way(label)]
    if doubtful and (len(doubtful) == len(words) or not words):
        plain = doubtful[0].replace(",", "").replace(".", "")
        return (
            f"has {where(doubtful[0])}, which could be {plain} or {doubtful[0].replace(',', '.')}. "
            "Name the decimal mark with decimal='.' or decimal=','"
        )
    if words and all(map(_ONE_COMMA.fullmatch, words)) and not any("." in label for label in rows):
        return (
            f"has {where(words[0])}, which could be {words[0].replace(',', '.')} or a list of answers. "
            "Name the decimal mark with decimal=','"
        )
    return None


def _numbers_as_text(rows: Mapping[str, int], where: Callable[[str], str], may_be_numbers: bool) -> str | None:
    identifiers = [label for label in rows if is_identifier(label)]
    if len(rows) > FEW_LEVELS or any(len(label) > EXACT_DIGITS for label in rows):
        example = (identifiers or list(rows))[0]
        return f"holds {len(rows):,} different numbers as text, such as {where(example)}. Convert it to numbers first"
    if may_be_numbers and rows and not identifiers:
        return (
            f"holds numbers as text, such as {where(next(iter(rows)))}, and Dask turns a column of Python's numbers "
            "into text. Convert it with astype('Float64')"
        )
    return None


def _dates_or_amounts(rows: Mapping[str, int], words: list[str], where: Callable[[str], str]) -> str | None:
    dates = [word for word in words if _DATE.fullmatch(word)]
    if len(rows) > FEW_LEVELS and len(dates) > len(rows) / 2:
        return f"holds dates or times, such as {where(dates[0])}. Turn them into a number, such as days since the start"
    formatted = [word for word in words if _FORMATTED.fullmatch(word) and not _DATE.fullmatch(word)]
    amounts = [word for word in formatted if _UNITS.intersection(word)]
    # With two values, a factor and a quantity are the same model.
    if len(formatted) > FEW_LEVELS or (len(amounts) > 2 and 2 * len(amounts) > len(words)):
        return f"holds numbers with symbols or mixed marks, such as {where(formatted[0])}. Write them as plain numbers"
    return None


def _strays(
    name: str, rows: Mapping[str, int], words: list[str], where: Callable[[str], str], in_first_row: bool
) -> str | None:
    """A few slips among numbers, as opposed to categories such as "3+"."""
    numbers = [number for label in rows if (number := number_in(label)) is not None]
    if len(numbers) <= FEW_LEVELS:
        if all(map(_BAND.fullmatch, words)):
            # Among measurements, "<5" is a value below what the instrument can tell.
            are_strays = len(numbers) > len(words) and not all(number.is_integer() for number in numbers)
        else:
            are_strays = len(numbers) >= len(words) and 2 * sum(rows[word] for word in words) < sum(rows.values())
        if not are_strays:
            return None
    others = f" (also {listing(words[1:], 5)})" if words[1:] else ""
    removal = ", ".join(f"{word!r}: None" for word in words[:6])
    # A row of units often stands under the column names.
    skipping = "leave out a file's first row with skip_rows=1, " if in_first_row else ""
    in_words = f"Correct it, {skipping}make it missing with recode={{{name!r}: {{{removal}}}}}"
    finding = f"holds numbers, but has {where(words[0])}{others}."
    return Advice.of(finding, in_words, name, [as_missing(name, words[:6])])
