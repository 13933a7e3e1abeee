"""What the user asked for, checked and reduced to plain values."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from polytome.arrays import Bools
from polytome.data.columns import DataTable, label_of
from polytome.data.names import fold, resolve_name
from polytome.design.replication import MOST_REPLICATES, Replication
from polytome.design.weights import Weighting
from polytome.errors import LimitError, OptionError
from polytome.formula.random_terms import split_random
from polytome.readers.category_columns import CategoryColumns
from polytome.readers.options import AS_FOUND, ReadOptions

ROLES = ("weights", "cluster", "second_cluster", "strata", "fpc", "offset", "exposure", "trials", "imputation")
"""The options that name a column."""
EQUATIONS = ("zero", "scale")
"""The options that hold the right side of a further equation."""
_LIKE_THE_FORMULA = ("zero",)
"""Those whose equation is always there, by default with the formula's terms."""
_RESAMPLING = ("jackknife", "bootstrap")
_BOOTSTRAP_SIZE = 999
"""Errors are then right to about 2%, and 95% percentile limits fall on the 25th replicate from each end."""


class OtherRows(Protocol):
    """The option `sample`: the rule by which another fit chose its rows."""

    @property
    def formula(self) -> str: ...

    @property
    def columns(self) -> Sequence[str]: ...

    @property
    def fitted_categories(self) -> CategoryColumns: ...

    def keeps(self, raw: DataTable) -> Bools | None: ...


@dataclass(frozen=True)
class Specification:
    model: str
    formula: str
    reference: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    recode: Mapping[str, Mapping[Any, Any]] = field(default_factory=dict)
    subset: str | None = None
    weights: str | None = None
    weight_type: str | None = None
    vcov: str | None = None
    cluster: str | None = None
    second_cluster: str | None = None
    """With it, errors are clustered in two ways."""
    strata: str | None = None
    fpc: str | None = None
    single_psu: str | None = None
    replication: Replication | None = None
    bootstrap_size: int = _BOOTSTRAP_SIZE
    seed: int = 0
    """That of the bootstrap."""
    offset: str | None = None
    exposure: str | None = None
    trials: str | None = None
    imputation: str | None = None
    penalty: str | None = None
    quadrature: int | None = None
    method: str | None = None
    """These two are for random effects."""
    reading: ReadOptions = AS_FOUND
    equations: Mapping[str, str | None] = field(default_factory=dict)
    """The right side of each further equation by its name, such as `zero`. None stands for the formula's own."""
    base: str | None = None
    event: str | None = None
    order: Sequence[str] | None = None
    against: tuple[str, ...] | None = None
    """In one binary split of a categorical outcome, the category that `event` is set against, or () for the rest."""
    sample: OtherRows | None = None

    @cached_property
    def weighting(self) -> Weighting:
        return Weighting(self.weights, self.weight_type)

    @property
    def cluster_columns(self) -> list[str]:
        return [name for name in (self.cluster, self.second_cluster) if name]

    @property
    def has_units(self) -> bool:
        """Whether rows are grouped into clusters or strata, or are resampled."""
        return bool(self.survey or self.cluster or self.resamples)

    @property
    def resamples(self) -> bool:
        """Whether errors come from our own jackknife or bootstrap."""
        return self.vcov in _RESAMPLING

    @property
    def is_bootstrap(self) -> bool:
        """Whether the replicates are a sample from the estimate's distribution, so that they have percentiles."""
        if self.replication is not None:
            return self.replication.kind == "bootstrap" and self.replication.scale is None
        return self.vcov == "bootstrap"

    @property
    def survey(self) -> bool:
        """Whether errors come from a survey's PSUs and strata."""
        by_weights = self.weighting.by_sampling and (self.vcov is None or self.resamples) and not self.second_cluster
        return bool(self.strata or self.fpc or by_weights) and self.replication is None

    @property
    def design_based(self) -> bool:
        """Whether the rows are a survey's sample of a population, which averages over them then estimate."""
        return self.survey or self.replication is not None

    @property
    def role_columns(self) -> list[str]:
        named = [column for role in ROLES if (column := getattr(self, role))]
        return [*named, *self.replicate_columns]

    @property
    def replicate_columns(self) -> tuple[str, ...]:
        """A fit's tables hold these apart from their other columns."""
        return () if self.replication is None else self.replication.columns

    def among(self, available: Sequence[str]) -> "Specification":
        """With the columns that the patterns in `replicates` match."""
        if self.replication is None:
            return self
        return replace(self, replication=self.replication.among(available, str(self.weights)))

    def keyed_by(self, used: Sequence[str], available: Sequence[str]) -> "Specification":
        """Spell the columns in `recode`, `levels` and `reference` as the model does."""

        def rekey(mapping: Mapping[str, Any]) -> dict[str, Any]:
            rekeyed = {}
            for key, value in mapping.items():
                column = resolve_name(key, available) if "(" not in key or key in available else key
                same = [name for name in used if fold(name) == fold(column) and resolve_name(name, available) == column]
                rekeyed.update(dict.fromkeys(same or [key], value))
            return rekeyed

        return replace(self, recode=rekey(self.recode), levels=rekey(self.levels), reference=rekey(self.reference))


_AS_GIVEN = ("subset", "weight_type", "vcov", "single_psu", "penalty", "method", *ROLES)


def specify(model: str, arguments: Mapping[str, Any], reading: ReadOptions = AS_FOUND) -> Specification:
    """From a model function's arguments, each of which is checked already. Values of columns become their labels."""
    given = {name: value for name, value in arguments.items() if value is not None}
    # A number of trials is no column.
    plain: dict[str, Any] = {name: given[name] for name in _AS_GIVEN if isinstance(given.get(name), str)}
    plain |= {name: label_of(given[name]) for name in ("base", "event") if name in given}
    if "cluster" in given:
        plain |= _cluster_options(given["cluster"])
    equations = [name for name in EQUATIONS if name in given or (name in arguments and name in _LIKE_THE_FORMULA)]
    specification = Specification(
        model,
        given["formula"],
        reference={str(column): label_of(level) for column, level in given.get("reference", {}).items()},
        levels={str(column): label_list("levels", order) for column, order in given.get("levels", {}).items()},
        recode={str(column): _changes(changes) for column, changes in given.get("recode", {}).items()},
        quadrature=given.get("quadrature"),
        reading=reading,
        replication=Replication.of(*map(given.get, ("replicates", "replicate_type", "fay", "replicate_scale"))),
        **_bootstrap_options(given),
        equations={name: arguments[name] for name in equations},
        order=label_list("order", given["order"]) if "order" in given else None,
        **plain,
    )
    _check_errors(specification)
    for option in ("quadrature", "method"):
        if option in given and not split_random(specification.formula).random:
            raise OptionError(f"`{option}` is for random effects. Add one, as in 'y ~ x + (1 | group)'.", option)
    return specification


def _cluster_options(given: str | Sequence[str]) -> dict[str, str]:
    columns = [given] if isinstance(given, str) else label_list("cluster", given)
    if len(columns) > 2:
        raise OptionError(
            f"Errors can be clustered in one way or two, and `cluster` names {len(columns)} columns. Keep the two "
            "with the fewest clusters; one that lies within another adds nothing.",
            "cluster",
        )
    return dict(zip(("cluster", "second_cluster"), columns, strict=False))


def _bootstrap_options(given: Mapping[str, Any]) -> dict[str, Any]:
    if given.get("vcov") != "bootstrap":
        if "replications" in given:
            raise OptionError("`replications` is for vcov='bootstrap'. Give that, or leave it out.", "replications")
        return {}
    size = given.get("replications", _BOOTSTRAP_SIZE)
    if size > MOST_REPLICATES:
        raise LimitError(f"`replications` is {size:,}, and the limit is {MOST_REPLICATES:,}.")
    return {"bootstrap_size": size, "seed": given.get("seed", 0)}


def label_list(option: str, values: Iterable[object]) -> list[str]:
    labels = [label_of(value) for value in values]
    for label, count in Counter(labels).items():
        if count > 1:
            raise OptionError(f"`{option}` lists {label!r} twice. List each once.", option)
    return labels


def _changes(changes: Mapping[object, object]) -> dict[str, object]:
    return {label_of(old): new.item() if isinstance(new, np.generic) else new for old, new in changes.items()}


def _check_errors(spec: Specification) -> None:
    """The options that decide the standard errors have to agree with each other."""
    _check_weights(spec)
    _check_replicates(spec)
    if spec.second_cluster and (spec.strata or spec.fpc or spec.resamples):
        other = f"the {spec.vcov}" if spec.resamples else "`strata` or `fpc`"
        raise OptionError(
            f"Two-way clusters cannot be combined with {other}. Leave that out, or give one column in `cluster`: in a "
            "sample of several stages, the first stage's.",
            "cluster",
        )
    if spec.vcov is not None and not spec.resamples and (spec.cluster or spec.strata or spec.fpc):
        raise OptionError(
            f"The standard errors are already decided by {_design_columns(spec)}. Leave out `vcov`.", "vcov"
        )
    if spec.single_psu and not spec.strata:
        raise OptionError("`single_psu` is a rule for strata, so it needs the option `strata`.", "strata")
    if spec.single_psu == "adjust" and spec.resamples:
        raise OptionError(
            f"The {spec.vcov} cannot vary a stratum's only PSU. Use single_psu='average', or leave out `vcov`.",
            "single_psu",
        )
    if spec.vcov == "model" and spec.weighting.by_sampling:
        raise OptionError(
            f"Model-based errors are not valid under sampling weights, such as {spec.weights!r}. Leave out `vcov`.",
            "vcov",
        )
    if spec.penalty:
        _check_penalty(spec)


def _check_penalty(spec: Specification) -> None:
    """Firth's penalty has no sandwich, and its strength would depend on the scale of sampling weights."""
    if spec.weighting.by_sampling:
        obstacle, remedy = f"the sampling weights {spec.weights!r}", "leave one of them out"
    elif spec.survey:
        obstacle, remedy = _design_columns(spec), "leave one of them out"
    elif spec.resamples:
        return
    elif spec.cluster:
        obstacle, remedy = _design_columns(spec), "add vcov='jackknife' or 'bootstrap', which allow for clusters"
    elif spec.vcov not in (None, "model"):
        obstacle, remedy = f"robust errors (vcov={spec.vcov!r})", "use vcov='jackknife' or 'bootstrap'"
    else:
        return
    raise OptionError(
        f"Firth's penalty assumes independent, equally weighted rows. It cannot be combined with {obstacle}: {remedy}."
    )


def _check_replicates(spec: Specification) -> None:
    if spec.replication is None:
        return
    if not spec.weighting.by_sampling:
        raise OptionError(
            "`replicates` needs the full sample's weight in `weights`, with weight_type='sampling'.",
            "weight_type" if spec.weights else "weights",
        )
    for option in ("vcov", "cluster", "strata", "fpc", "single_psu"):
        if getattr(spec, option):
            raise OptionError(f"Replicate weights already hold the survey's design. Leave out `{option}`.", option)


def _design_columns(spec: Specification) -> str:
    columns = {"cluster": spec.cluster, "strata": spec.strata, "fpc": spec.fpc}
    return " and ".join(f"{option}={name!r}" for option, name in columns.items() if name)


def _check_weights(spec: Specification) -> None:
    if spec.weights and spec.weight_type is None:
        raise OptionError(
            f"Say what kind of weight {spec.weights!r} is: weight_type='frequency' if a row stands for that many "
            "identical rows, 'sampling' for survey weights or, in a linear model, 'analytic' for inverse variances.",
            "weight_type",
        )
    if spec.weight_type is not None and not spec.weights:
        raise OptionError("`weight_type` needs the option `weights`, which names the column.", "weights")
    if spec.weight_type == "analytic" and spec.model != "linear":
        raise OptionError(
            f"weight_type='analytic' is for linear models. For {spec.weights!r}, the choices are 'frequency', "
            "'sampling'.",
            "weight_type",
        )
    if (spec.strata or spec.fpc) and spec.weights and not spec.weighting.by_sampling:
        raise OptionError(
            f"With {_design_columns(spec)} the sample is a survey design, so its weights {spec.weights!r} need "
            "weight_type='sampling'."
        )
