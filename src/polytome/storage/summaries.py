"""All that a model needs to know of its rows: computed before it is parted from them, written, and read back."""

from dataclasses import replace
from typing import Any

from polytome.inference.diagnostics.measures import prediction_measures
from polytome.inference.effects.population import fitted_spreads
from polytome.inference.effects.variables import binary_columns
from polytome.inference.hypotheses.null_model import null_model
from polytome.inference.profiles import printed_profiles
from polytome.inference.specific.nests import conditional_loglik
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.row_marks import row_marks
from polytome.models.summaries import NO_MARKS, NullModel, Profile, ProfileTable, RowChecks, RowMarks, Summaries
from polytome.storage.facts import Entry, Facts


def summarised(fitted: Fitted[Any]) -> Fitted[Model]:
    """The fit with its summaries filled in. They depend on the fit alone, and not on what it has been asked so far."""
    if fitted.sample is None:
        return fitted
    summaries = replace(
        fitted.summaries,
        null_model=null_model(fitted),
        prediction_measures=prediction_measures(fitted),
        conditional_loglik=conditional_loglik(fitted) if "test_nests" in fitted.model.offers else None,
        binary_columns=binary_columns(fitted),
        spreads=fitted_spreads(fitted),
        row_marks=row_marks(fitted),
        profile_tables=(printed_profiles(fitted),) if fitted.model.specification.penalty else (),
    )
    return replace(fitted, summaries=summaries)


def summaries_facts(summaries: Summaries) -> Facts:
    return {
        "null_model": summaries.null_model,
        "agreement": summaries.prediction_measures,
        "conditional_loglik": summaries.conditional_loglik,
        "binary_columns": summaries.binary_columns,
        "spreads": summaries.spreads,
        "profiles": [_profiles_facts(table) for table in summaries.profile_tables],
        "row_checks": {"logliks": summaries.row_checks.logliks, "sums": summaries.row_checks.sums},
        "row_marks": summaries.row_marks._asdict(),
    }


def read_summaries(facts: Entry, version: int) -> Summaries:
    return Summaries(
        null_model=NullModel(*facts["null_model"].numbers()),
        prediction_measures=facts["agreement"].by_key(Entry.number),
        conditional_loglik=facts["conditional_loglik"].optional(Entry.number),
        binary_columns=facts["binary_columns"].texts(),
        spreads=facts["spreads"].by_key(Entry.number),
        profile_tables=tuple(map(_read_profiles, facts["profiles"])),
        row_checks=RowChecks(facts["row_checks"]["logliks"].numbers(), facts["row_checks"]["sums"].numbers()),
        row_marks=facts.get("row_marks").optional(_read_marks) or NO_MARKS,
        file_version=version,
    )


def _read_marks(facts: Entry) -> RowMarks:
    return RowMarks(facts["places"].number(), facts["used"].by_key(Entry.number), facts["read"].by_key(Entry.number))


def _profiles_facts(table: ProfileTable) -> Facts:
    rows = {str(row): profile for row, profile in table.profiles.items()}
    return {"base": table.base, "level": table.level, "rows": rows, "shown": table.shown}


def _read_profiles(facts: Entry) -> ProfileTable:
    profiles = {int(row): Profile(*numbers) for row, numbers in facts["rows"].by_key(Entry.numbers).items()}
    return ProfileTable(facts["base"].optional(Entry.text), facts["level"].number(), profiles, facts["shown"].wholes())
