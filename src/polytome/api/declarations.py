"""The declaration of options, as the command line reads it. It loads no numerical library."""

from polytome.options import habits, kinds
from polytome.options.declare import Named, Parameter, parameters_of
from polytome.options.mentions import CallMention, OptionMention, message_parts
from polytome.options.models import EVERY_MODEL
from polytome.options.reading import READING
from polytome.options.results import OUTPUT

__all__ = [
    "EVERY_MODEL",
    "OUTPUT",
    "READING",
    "CallMention",
    "Named",
    "OptionMention",
    "Parameter",
    "habits",
    "kinds",
    "message_parts",
    "parameters_of",
]
