"""What a person can take away."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import polytome as pt
from polytome.api.frame_file import write_frame
from polytome.api.frontend import save_tables
from polytome.api.predict_file import with_predictions
from polytome.app.analysis import catalog, file
from polytome.app.analysis.calls import Runner
from polytome.app.analysis.data import Data
from polytome.app.analysis.description import Analysis
from polytome.app.analysis.plan import fit_call, plan_of
from polytome.app.page.results import picture_of, tables_of

_PRINT_DOTS_PER_INCH = 300
_FORMATS = {
    "analysis": (file.ENDING[1:],),
    "script": ("py",),
    "table": ("docx", "xlsx", "tex", "html", "md", "csv"),
    "plot": ("png", "svg", "pdf"),
    "data": ("csv", "dta", "parquet"),
    "report": ("html",),
    "model": ("json",),
}


@dataclass(frozen=True)
class Download:
    analysis: Analysis
    data: Data
    runner: Runner

    def named_content(self, what: str, ending: str) -> tuple[str, bytes]:
        endings = _FORMATS.get(what, ())
        if not endings or ending not in ("", *endings):
            raise pt.OptionError("There is no such download.")
        ending = ending or endings[0]
        with tempfile.TemporaryDirectory(prefix="polytome-") as folder:
            self._write(what, path := Path(folder, f"{what}.{ending}"))
            return f"{self.analysis.source.name.partition('.')[0]}-{path.name}", path.read_bytes()

    def _write(self, what: str, path: Path) -> None:
        if what == "analysis":
            path.write_text(file.as_text(self.analysis), "utf-8")
        elif what == "report":
            self._fit().report(path)
        elif what == "model":
            self._fit().save(path)
        elif what == "data":
            write_frame(with_predictions(self._fit(), self.data.frame), str(path))
        else:
            self._write_shown(what, path)

    def _fit(self) -> pt.Fit:
        if not self.analysis.model.is_complete:
            raise pt.OptionError("Pick an outcome and a model first.")
        fit = self.runner.run(fit_call("fit", self.data, self.analysis.preparation, self.analysis.model)).value
        if not isinstance(fit, pt.Fit):
            raise pt.OptionError(catalog.ONLY_A_TABLE)
        return fit

    def _write_shown(self, what: str, path: Path) -> None:
        plan = plan_of(self.analysis, self.data)
        if plan is None:
            raise pt.OptionError("There is no result yet.")
        if what == "script":
            path.write_text(plan.script, "utf-8")
            return
        value = self.runner.run(plan.shown).value
        if what == "plot" and plan.shown.variable == "figure":
            path.write_bytes(picture_of(value, path.suffix[1:], _PRINT_DOTS_PER_INCH))  # type: ignore[arg-type]
        elif what == "table" and (tables := tables_of(value)):
            save_tables(tables, path)
        else:
            raise pt.OptionError(f"What is on screen is no {what}.")
