"""Every change that a control can make to an analysis."""

from polytome.app.analysis.edits.base import EDITS
from polytome.app.analysis.edits.of_model import following_the_outcome

__all__ = ["EDITS", "following_the_outcome"]
