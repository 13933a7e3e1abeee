"""What the user asked for, checked and reduced to plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from polytome.data.columns import label_of
from polytome.data.names import fold, resolve_name
from polytome.design.weights import Weighting
from polytome.errors import OptionError, require_choice, suggestion
from polytome.readers.options import AS_FOUND, ReadOptions

ROLES = ("weights", "cluster", "strata", "fpc", "offset", "exposure", "trials")
"""The options that name a column."""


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
    strata: str | None = None
    fpc: str | None = None
    offset: str | None = None
    exposure: str | None = None
    trials: str | None = None
    penalty: str | None = None
    reading: ReadOptions = AS_FOUND
    equations: Mapping[str, str | None] = field(default_factory=dict)
    """The right side of each further equation by its name, such as `zero`. None stands for the formula's own."""
    base: str | None = None
    event: str | None = None
    order: Sequence[str] | None = None
    against: tuple[str, ...] | None = None
    """In one binary split of a categorical outcome, the category that `event` is set against, or () for the rest."""

    @property
    def weighting(self) -> Weighting:
        return Weighting(self.weights, self.weight_type)

    @property
    def has_units(self) -> bool:
        """Whether rows are grouped into clusters or strata."""
        return bool(self.survey or self.cluster)

    @property
    def survey(self) -> bool:
        """Whether errors are design-based."""
        return bool(self.strata or self.fpc or (self.weighting.by_sampling and self.vcov is None))

    @property
    def role_columns(self) -> list[str]:
        return [column for role in ROLES if (column := getattr(self, role))]

    def keyed_by(self, used: Sequence[str], available: Sequence[str]) -> "Specification":
        """Spell the columns in `recode`, `levels` and `reference` as the model does."""

        def rekey(mapping: Mapping[str, Any]) -> dict[str, Any]:
            rekeyed = {}
            for key, value in mapping.items():
                column = resolve_name(key, available) if "(" not in key or key in available else key
                same = [name for name in used if fold(name) == fold(column) and resolve_name(name, available) == column]
                rekeyed.update(dict.fromkeys(same or [key], value))
            return rekeyed

        if not (self.recode or self.levels or self.reference):
            return self
        return replace(self, recode=rekey(self.recode), levels=rekey(self.levels), reference=rekey(self.reference))


_OUTCOME_OPTIONS = ("equations", "base", "event", "order", "against")
SHARED = tuple(
    f.name
    for f in fields(Specification)
    if f.name not in ("model", "formula", "exposure", "trials", "reading", *_OUTCOME_OPTIONS)
)


def specify(model: str, formula: str, own: Mapping[str, Any], options: Mapping[str, Any]) -> Specification:
    """Check the shared options. The model has checked `own`, which may hold the columns `exposure` and `trials`."""
    for name in options:
        if name not in SHARED:
            raise OptionError(f"{model} has no option {name!r}. {suggestion(name, [*own, *SHARED, 'memory'])}")
    given = {name: value for name, value in options.items() if value is not None}
    given |= {name: own[name] for name in ("exposure", "trials") if isinstance(own.get(name), str)}
    for name, value in {**given, "exposure": own.get("exposure") or ""}.items():
        by_column = name in ("reference", "levels", "recode")
        if not isinstance(value, Mapping if by_column else str):
            wanted = "a dict by column" if by_column else "the name of a column" if name in ROLES else "text"
            raise OptionError(f"{name} must be {wanted}, not a {type(value).__name__}.")
    given["reference"] = {str(k): label_of(v) for k, v in given.get("reference", {}).items()}
    given["levels"] = {str(k): label_list(f"levels[{k!r}]", v) for k, v in given.get("levels", {}).items()}
    given["recode"] = {str(k): _changes(k, v) for k, v in given.get("recode", {}).items()}
    given |= {name: label_of(own[name]) for name in ("base", "event") if own.get(name) is not None}
    given |= {name: own[name] for name in ("order", "equations") if name in own}
    specification = Specification(model, formula, **given)
    _check_errors(specification)
    return specification


def label_list(option: str, values: Any) -> list[str]:
    if isinstance(values, str | set | frozenset) or not hasattr(values, "__iter__"):
        raise OptionError(f"{option} must be a list of labels, in order.")
    labels = [label_of(value) for value in values]
    if len(set(labels)) < len(labels):
        raise OptionError(f"{option} lists {next(x for x in labels if labels.count(x) > 1)!r} twice. List each once.")
    return labels


def _changes(column: str, changes: object) -> dict[str, Any]:
    if not isinstance(changes, Mapping):
        raise OptionError(f"recode[{column!r}] must be a dict from old values to new ones, such as {{5: 4}}.")
    return {label_of(old): new.item() if isinstance(new, np.generic) else new for old, new in changes.items()}


def _check_errors(spec: Specification) -> None:
    """The options that decide the standard errors have to agree with each other."""
    weight_types = ["frequency", "sampling", *(["analytic"] if spec.model == "linear" else [])]
    if spec.weights and spec.weight_type is None:
        raise OptionError(
            f"Say what kind of weight {spec.weights!r} is: weight_type='frequency' if a row stands for that many "
            "identical rows, 'sampling' for survey weights or, in a linear model, 'analytic' for inverse variances."
        )
    if spec.weight_type is not None:
        require_choice("weight_type", spec.weight_type, weight_types)
        if not spec.weights:
            raise OptionError("weight_type needs the option `weights`, which names the column.")
    if spec.vcov is not None:
        require_choice("vcov", spec.vcov, ["model", "HC0", "HC1", "HC2", "HC3"])
        if spec.cluster or spec.strata or spec.fpc:
            raise OptionError("cluster, strata and fpc decide the standard errors themselves. Leave out vcov.")
        if spec.weighting.by_sampling and spec.vcov == "model":
            raise OptionError("Model-based errors are not valid under sampling weights. Leave out vcov.")
    if (spec.strata or spec.fpc) and spec.weights and not spec.weighting.by_sampling:
        raise OptionError("strata and fpc describe a survey design, so its weights need weight_type='sampling'.")
    if spec.penalty is not None:
        require_choice("penalty", spec.penalty, ["firth"])
        if spec.has_units or spec.weighting.by_sampling or spec.vcov not in (None, "model"):
            raise OptionError(
                "Firth's penalty assumes independent, equally weighted rows. It cannot be combined with sampling "
                "weights, clusters or robust errors: leave one of them out."
            )
