"""The families that a model file can name."""

from dataclasses import fields, is_dataclass
from typing import Any

from polytome.errors import DataError, OptionError
from polytome.families.base import Family
from polytome.families.binomial import Binomial
from polytome.families.counts import NegativeBinomial, Poisson
from polytome.families.gaussian import Gaussian
from polytome.families.multinomial import Multinomial
from polytome.families.ordered import Adjacent, Continuation, Cumulative
from polytome.families.truncated import ZeroTruncated
from polytome.families.two_part import Hurdle, ZeroInflated
from polytome.storage.terms import Facts, text

FAMILIES: dict[str, type[Family]] = {
    "Adjacent": Adjacent,
    "Binomial": Binomial,
    "Continuation": Continuation,
    "Cumulative": Cumulative,
    "Gaussian": Gaussian,
    "Hurdle": Hurdle,
    "Multinomial": Multinomial,
    "NegativeBinomial": NegativeBinomial,
    "Poisson": Poisson,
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
    settings = {}
    for field in fields(family):
        value = getattr(family, field.name)
        settings[field.name] = family_facts(value) if isinstance(value, Family) else value
    return {"name": names[type(family)], "settings": settings}


def read_family(facts: Facts) -> Family:
    def setting(value: Any) -> Any:
        if isinstance(value, dict) and value.keys() == {"name", "settings"}:
            return read_family(value)
        return tuple(map(setting, value)) if isinstance(value, list) else value

    if (name := text(facts["name"])) not in FAMILIES:
        raise UnknownFamilyError(
            f"The model file uses the family {name!r}, which this release lacks. Upgrade polytome."
        )
    return FAMILIES[name](**{key: setting(value) for key, value in facts["settings"].items()})
