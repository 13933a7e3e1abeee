"""The families that a model file can name."""

from dataclasses import fields, is_dataclass
from typing import TypeAlias

from polytome.errors import DataError, OptionError
from polytome.families.base import Family
from polytome.families.categories.beta_binomial import BetaBinomial
from polytome.families.categories.binomial import Binomial
from polytome.families.categories.location_scale import LocationScale
from polytome.families.categories.log_binomial import LogBinomial
from polytome.families.categories.multinomial import Multinomial, MultinomialProbit
from polytome.families.categories.ordered import Adjacent, Continuation, Cumulative
from polytome.families.categories.stereotype import Stereotype
from polytome.families.counts.linear_variance import LinearNegativeBinomial
from polytome.families.counts.poisson import NegativeBinomial, Poisson
from polytome.families.counts.truncated import ZeroTruncated
from polytome.families.counts.two_part import Hurdle, ZeroInflated
from polytome.families.fractional import Fractional
from polytome.families.gaussian import Gaussian
from polytome.storage.facts import Entry, Facts, Json

_Setting: TypeAlias = "Json | Family | tuple[_Setting, ...]"

FAMILIES: dict[str, type[Family]] = {
    "Adjacent": Adjacent,
    "BetaBinomial": BetaBinomial,
    "Binomial": Binomial,
    "Continuation": Continuation,
    "Cumulative": Cumulative,
    "Fractional": Fractional,
    "Gaussian": Gaussian,
    "Hurdle": Hurdle,
    "LinearNegativeBinomial": LinearNegativeBinomial,
    "LocationScale": LocationScale,
    "LogBinomial": LogBinomial,
    "Multinomial": Multinomial,
    "MultinomialProbit": MultinomialProbit,
    "NegativeBinomial": NegativeBinomial,
    "Poisson": Poisson,
    "Stereotype": Stereotype,
    "ZeroInflated": ZeroInflated,
    "ZeroTruncated": ZeroTruncated,
}
"""By their names in files, which never change. A family from outside the package is registered by adding it here."""


class UnknownFamilyError(DataError):
    """A file that may be sound, but that a later release wrote."""


def family_facts(family: Family) -> Facts:
    """A family's name and its fields, any of which may be another family."""
    names = {kind: name for name, kind in FAMILIES.items()}
    if type(family) not in names or not is_dataclass(family):
        raise OptionError(
            f"The family {type(family).__name__} cannot be saved. Make it a dataclass, and add it to "
            "polytome.storage.families.FAMILIES."
        )
    settings: dict[str, Json] = {}
    for field in fields(family):
        value = getattr(family, field.name)
        settings[field.name] = family_facts(value) if isinstance(value, Family) else value
    return {"name": names[type(family)], "settings": settings}


def read_family(facts: Entry) -> Family:
    if (name := facts["name"].text()) not in FAMILIES:
        raise UnknownFamilyError(
            f"The model file uses the family {name!r}, which this release lacks. Upgrade polytome."
        )
    return FAMILIES[name](**facts["settings"].by_key(_read_setting))


def _read_setting(entry: Entry) -> _Setting:
    if isinstance(entry.value, dict) and entry.value.keys() == {"name", "settings"}:
        return read_family(entry)
    return tuple(map(_read_setting, entry)) if isinstance(entry.value, list) else entry.value
