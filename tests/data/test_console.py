import io
import sys

import pytest

import polytome as pt


@pytest.mark.parametrize("encoding", ["cp1250", "cp1251", "cp1252", "cp932", "gbk", "ascii"])
def test_results_print_in_any_code_page(encoding, monkeypatch):
    rows = pt.datasets.anes96()
    rows["town"] = (rows["age"] % 3).map({0: "Łódź", 1: "Київ", 2: "東京"})
    fit = pt.negbin("age ~ town", rows)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    for result in (fit, pt.table([fit]), fit.explain(), fit.diagnose(), fit.stats(), pt.describe(rows)):
        print(result)
    assert ("Pseudo-R²" if encoding == "cp1252" else "Pseudo-R2") in str(fit)
    assert "Łódź".encode(encoding, "backslashreplace").decode(encoding) in str(fit)
    assert "Pseudo-R²" in fit.summary().to_text()


def test_escaped_labels_keep_the_columns_in_line(monkeypatch):
    rows = pt.datasets.anes96().rename(columns={"income": "収入"})
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    lines = str(pt.linear("age ~ 収入", rows)).splitlines()
    assert len({line.index(".") for line in lines if line.startswith(("Intercept", "\\u53ce"))}) == 1
