"""Figures as files."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from polytome.api.frontend import write_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_ENDINGS = (".png", ".pdf", ".svg")
_DOTS_PER_INCH = 200


def write_picture(figure: "Figure", output: str) -> None:
    # Drawn in memory, because matplotlib's PDF writer does not fail cleanly on a full disk.
    picture = io.BytesIO()
    figure.savefig(picture, format=Path(output).suffix[1:].lower(), dpi=_DOTS_PER_INCH)
    write_file(output, picture.getvalue())
