"""Real data to try the models on. All are in the public domain, and were taken from statsmodels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["anes96", "rand_panel", "randhie", "travel_mode"]

_PARTY = (
    "Strong Democrat",
    "Weak Democrat",
    "Leans Democrat",
    "Independent",
    "Leans Republican",
    "Weak Republican",
    "Strong Republican",
)
_IDEOLOGY = (
    "Extremely liberal",
    "Liberal",
    "Slightly liberal",
    "Moderate",
    "Slightly conservative",
    "Conservative",
    "Extremely conservative",
)
_EDUCATION = ("Grades 1-8", "Some high school", "High school", "Some college", "College", "Master's", "PhD")


def anes96() -> pd.DataFrame:
    """944 respondents to the 1996 American National Election Study (electionstudies.org).

    | Column | Holds |
    |---|---|
    | `vote` | Expected vote: Clinton or Dole |
    | `party` | Democrat, Independent (with those who lean) or Republican |
    | `party_id` | Seven ranked steps from Strong Democrat to Strong Republican |
    | `ideology`, `clinton_ideology`, `dole_ideology` | Seven ranked steps from liberal to conservative |
    | `age` | Years |
    | `education` | Seven ranked levels |
    | `income` | Household income bracket, from 1 (under $3,000) to 24 ($105,000 and over) |
    | `tv_news` | Times a week that the respondent watches the news |
    | `population` | Of the respondent's census place, in thousands |
    """
    frame = _load("anes96")
    sides = frame["party_id"].map({0: 0, 1: 0, 2: 1, 3: 1, 4: 1, 5: 2, 6: 2})
    frame.insert(1, "party", sides)
    _label(frame, "vote", ("Clinton", "Dole"), first=0)
    _label(frame, "party", ("Democrat", "Independent", "Republican"), first=0)
    _label(frame, "party_id", _PARTY, first=0, ordered=True)
    _label(frame, "education", _EDUCATION, first=1, ordered=True)
    for name in ("ideology", "clinton_ideology", "dole_ideology"):
        _label(frame, name, _IDEOLOGY, first=1, ordered=True)
    return frame


def randhie() -> pd.DataFrame:
    """20,190 person-years of the RAND Health Insurance Experiment, from the extract of Cameron and Trivedi (2005).

    | Column | Holds |
    |---|---|
    | `visits` | Outpatient visits to a doctor |
    | `coinsurance` | Percentage of costs that the patient pays: 0, 25, 50, 95 or 100 |
    | `deductible` | Whether the plan has an individual deductible: No or Yes |
    | `log_incentive` | Log of the annual payment for taking part |
    | `log_max_spending` | Log of the spending at which the patient stops paying; 0 with a deductible |
    | `physical_limitation` | 1 or 0; the fractions are in the source |
    | `diseases` | Index of chronic diseases |
    | `health` | Self-rated and ranked: Poor, Fair, Good, Excellent |
    """
    frame = _load("randhie")
    _label(frame, "deductible", ("No", "Yes"), first=0)
    _label(frame, "health", ("Poor", "Fair", "Good", "Excellent"), first=0, ordered=True)
    return frame


def rand_panel() -> pd.DataFrame:
    """The rows of `randhie`, in the same order, with their groups: 5,912 people at six sites, for up to five years.

    They are from the RAND Health Insurance Experiment, in the extract of Cameron and Trivedi (2005), which does not
    say who belongs to which family.

    | Column | Holds |
    |---|---|
    | `site`, `person` | 1 to 6; 1 to 5,912 |
    | `year` | Of the study, from 1 to 5 |
    | `visits`, `admissions` | Outpatient visits to a doctor, and admissions to hospital |
    | `spending` | On medical care, in whole dollars |
    | `coinsurance` | Percentage of costs that the patient pays: 0, 25, 50, 95 or 100 |
    | `age` | Whole years |
    | `sex` | Male or Female |
    | `family_size` | People in the family that year |
    """
    frame = _load("rand_panel").rename(columns={"female": "sex"})
    _label(frame, "sex", ("Male", "Female"), first=0)
    return frame


def travel_mode() -> pd.DataFrame:
    """210 trips between Sydney, Canberra and Melbourne in 1987, a row for each of four modes (Greene and Hensher).

    The sample is choice-based: it holds more air, train and bus trips than the population does.

    | Column | Holds |
    |---|---|
    | `traveller` | 1 to 210 |
    | `mode` | air, train, bus or car |
    | `chosen` | True for the mode taken |
    | `wait`, `travel_time` | Minutes at the terminal (0 for car) and in the vehicle |
    | `cost`, `generalized_cost` | Dollars; the second adds the value of the travel time |
    | `income` | Household income, in thousands of dollars |
    | `party_size` | People travelling together |
    """
    frame = _load("travel_mode")
    _label(frame, "mode", ("air", "train", "bus", "car"), first=1)
    frame["chosen"] = frame["chosen"] == 1
    return frame


def _load(name: str) -> pd.DataFrame:
    import pandas as pd

    return pd.read_csv(Path(__file__).with_name(f"{name}.csv.gz"))


def _label(frame: pd.DataFrame, name: str, labels: Sequence[str], *, first: int, ordered: bool = False) -> None:
    import pandas as pd

    frame[name] = pd.Categorical.from_codes(frame[name] - first, labels, ordered=ordered)
