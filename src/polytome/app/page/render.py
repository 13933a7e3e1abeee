"""The templates. Every name and label passes through their escaping, and so stays text."""

import json
import math

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from polytome.api.declarations import CallMention, OptionMention, message_parts
from polytome.api.models import MODELS
from polytome.app.analysis import catalog, entries, file, formulas
from polytome.app.page import controls, panels, places, results, screen


def _action(name: str, **fields: object) -> Markup:
    """The attributes of a button that carries out an action."""
    pairs = json.dumps([[key, str(value)] for key, value in fields.items()])
    return Markup('type="button" data-action="{}" data-fields="{}"').format(name, pairs)


def worded(message: str) -> Markup:
    """A message of the API, with models, views and options called what the page calls them."""
    return Markup().join(map(_part_in_words, message_parts(message)))


def _part_in_words(part: str | OptionMention | CallMention) -> str:
    if isinstance(part, OptionMention):
        return Markup("<i>{}</i>").format(_title(part.name)) + ("" if part.value is ... else f" = {part.value}")
    if isinstance(part, CallMention):
        if part.name not in catalog.VIEWS:
            return part.text
        return Markup(", ").join(map(_part_in_words, [OptionMention(part.name, part.name), *part.options]))
    # A refusal starts with the bare name of what it refuses. Users' text is quoted, and so never does.
    name, space, rest = part.partition(" ")
    if "_" in name and (name in MODELS or name in catalog.VIEWS):
        return _part_in_words(OptionMention(name, name)) + space + rest
    return part


def _title(name: str) -> str:
    if name in MODELS:
        return catalog.model_title(name)
    if view := catalog.VIEWS.get(name):
        return f"{view.tab}: {view.title}"
    return controls.label_of(name)


def _figure(value: float) -> str:
    if math.isnan(value):
        return "—"
    return f"{value:,.0f}" if abs(value) >= 1000 or value % 1 == 0 else f"{value:.4g}"


_ENVIRONMENT = Environment(
    loader=PackageLoader("polytome.app.page"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=StrictUndefined,
    auto_reload=False,
)
_ENVIRONMENT.filters |= {
    "worded": worded,
    "figure": _figure,
    "entry": entries.as_entry,
    "json": json.dumps,
    "zip": zip,
}
_ENVIRONMENT.globals |= {
    "action": _action,
    "applicable": places.applicable,
    "catalog": catalog,
    "step_in_words": panels.step_in_words,
    "COLUMNS_SHOWN": screen.COLUMNS_SHOWN,
    "ENDING": file.ENDING,
    "FORMS": formulas.FORMS,
    "LIST_LENGTH": screen.LIST_LENGTH,
    "MODELS": MODELS,
    "MOST_IN_MENU": controls.MOST_IN_MENU,
    "STOPPED": results.STOPPED,
}


def render(template: str, **values: object) -> str:
    html = _ENVIRONMENT.get_template(f"{template}.html").render(values)
    # The name of a file may hold bytes that are no text.
    return html.encode(errors="replace").decode()
