"""Rankings as they are read: blank ranks come last, and a ranking with a tie or a gap is refused by name."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from polytome.arrays import Bools
from polytome.data.columns import DataTable, Numeric, label_of
from polytome.design.outcomes.ranks import Ranks, Standings
from polytome.design.row_counts import RowCounts
from polytome.design.sample import column_numbers, kept
from polytome.design.units import raw_values
from polytome.errors import DataError, LimitError
from polytome.models.choice.sample import ChoiceSelection

MOST_COMPARISONS = 10_000
"""Of a ranking's alternatives times its ranks. Each rank holds the alternatives that are left, which takes memory."""


@dataclass(frozen=True)
class RankSelection(ChoiceSelection):
    ranks: Ranks = field(kw_only=True)

    def _recoded(self, table: DataTable, factors: Collection[str] = ()) -> DataTable:
        """A blank becomes the rank after the last that is given. A set with no rank at all stays missing."""
        table, name = super()._recoded(table, factors), self.ranks.columns[0]
        if name not in table.columns or (blank := table[name].missing()) is None:
            return table
        ranks = np.full(table.rows, np.nan)
        ranks[~blank] = column_numbers(kept(table, ~blank), name)
        worst = pd.Series(ranks).groupby(raw_values(table[self.names.group]), dropna=False).transform("max")
        return table.with_columns({name: Numeric(np.where(blank, worst.to_numpy() + 1, ranks))})

    def choose(self, raw: DataTable) -> tuple[DataTable, Bools | None, RowCounts]:
        """Whole rankings are checked, so the gaps that `subset` leaves are no fault."""
        table, keep, row_counts = super().choose(raw)
        whole, used = table, np.ones(table.rows, bool) if keep is None else keep
        for name in (self.names.group, self.ranks.columns[0]):
            if (gaps := whole[name].missing()) is not None:
                whole, used = kept(whole, ~gaps), used[~gaps]
        if whole.rows:
            standings = self.ranks.standings(whole)
            self._check(whole, standings, standings.sets.any(used)[standings.sets.codes])
        return table, keep, row_counts

    def _check(self, table: DataTable, standings: Standings, used: Bools) -> None:
        sets, ranks, places, tied, last = standings
        unranked = tied & last & (places > 0)
        counted = used & ~unranked & (places < (self.ranks.depth or np.inf))
        faults = [
            (
                "a rank below 1",
                ranks < 1,
                "The best is 1. If it means unranked, make it missing with `recode`",
            ),
            ("a tie", tied, "Only the unranked alternatives may tie, in last place. Break the tie"),
            (
                "a gap",
                ranks != places + 1,
                "Number them 1, 2, 3 from the best, with blanks for the unranked",
            ),
        ]
        for fault, wrong, advice in faults:
            if (rows := np.flatnonzero(wrong & counted)).size:
                own = np.sort(ranks[sets.codes == sets.codes[rows[0]]])
                others = len(np.unique(sets.codes[rows])) - 1
                also = f", as {others:,} more of the sets do" if others else ""
                shallower = f", give depth={places[rows].min()}" if places[rows].min() else ""
                raise DataError(
                    f"{self.ranks.name!r} has {fault} in {self.names.name_set(table, rows[0])}{also}: its ranks are "
                    f"{', '.join(map(label_of, own[:12].tolist()))}. {advice}{shallower}, or leave such sets out with "
                    "`subset`."
                )
        sizes = np.bincount(sets.codes)
        if (large := sizes * np.bincount(sets.codes, counted) > MOST_COMPARISONS).any():
            raise LimitError(
                f"In {self.names.name_set(table, sets.first[large.argmax()])}, the alternatives times the ranks pass "
                f"the limit of {MOST_COMPARISONS:,}. Give depth={max(MOST_COMPARISONS // sizes.max(), 1)} or less."
            )
