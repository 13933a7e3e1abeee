"""What a fit's weights mean."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weighting:
    """The column of weights and their `weight_type`. Both are None in a fit without weights."""

    column: str | None = None
    kind: str | None = None

    @property
    def by_frequency(self) -> bool:
        """A row stands for that many identical, independent observations."""
        return self.kind == "frequency"

    @property
    def by_sampling(self) -> bool:
        """A row stands for that many members of the population, so the likelihood is a pseudo-likelihood."""
        return self.kind == "sampling"

    @property
    def by_precision(self) -> bool:
        """A row's variance is inversely proportional to its weight, as analytic weights say."""
        return self.kind == "analytic"

    @property
    def frequency_column(self) -> str | None:
        return self.column if self.by_frequency else None

    @property
    def precision_column(self) -> str | None:
        return self.column if self.by_precision else None

    def __str__(self) -> str:
        return f"{self.column} ({self.kind})"
