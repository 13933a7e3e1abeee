"""Textbook analyses by point and click, in Chromium. The answers come from statsmodels."""

import re
import subprocess
import sys

import docx
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from app_browser import Server
from app_samples import wage_earners
from statsmodels.miscmodels.ordinal_model import OrderedModel

import polytome as pt
from polytome.app.server.workspace import LARGEST_UPLOAD

VOTERS = pt.datasets.anes96()
WAGES = wage_earners()


def shows(person, *values, digits=4):
    text = person.text().replace("−", "-")
    return all(f"{value:.{digits}f}" in text for value in values)


def numbers_in(text):
    return re.findall(r"-?\d+\.\d+", text.replace("−", "-"))


def test_ordered_then_multinomial_with_an_empty_cell_and_the_script(person, wages, tmp_path):
    person.upload(wages)
    person.model("level", "education", "sex", "experience")
    assert "as a rating does" in person.text("#suggested-ordered")
    person.press("Treat “-99” as missing")
    known = WAGES.query("experience >= 0").assign(woman=lambda rows: 1.0 * (rows.sex == "woman"))
    design = known[["education", "woman", "experience"]]
    peer = OrderedModel(known.level, design, distr="logit").fit(method="newton", disp=False)
    assert shows(person, peer.llf, *peer.params[:3])

    person.switch_to("Multinomial logit")
    assert "no row with sex = 'woman' has level = 5" in person.text("#predictors-section .problem")
    person.press("Merge “4” and “5”")
    peer = sm.MNLogit(known.level.replace(5, 4), sm.add_constant(design)).fit(disp=False)
    assert shows(person, peer.llf, *peer.params.to_numpy().ravel())

    person.unfold("Download")
    person.press("Copy the script")
    (tmp_path / "script.py").write_text(person.page.evaluate("navigator.clipboard.readText()"), "utf-8")
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as script:
        person.unfold("Download")
        data = pd.read_csv(person.download("Data as CSV", tmp_path))
        assert sorted(numbers_in(script.stdout.read())) == sorted(numbers_in(person.text()))
    np.testing.assert_allclose(data.filter(like="probability").dropna(), peer.predict(), atol=1e-6)
    assert len(data.filter(like="residual").columns) == 8


def test_a_nominal_outcome_from_separate_logits_to_one_person(person):
    person.press(re.compile("^anes96"))
    person.model("party", "age", "income")
    person.choose("Another model", "pairwise_logits")
    design, party = sm.add_constant(VOTERS[["age", "income"]]), VOTERS.party
    pair = party != "Independent"
    assert shows(person, *sm.Logit(party[pair] == "Republican", design[pair]).fit(disp=False).params[::2], digits=3)

    person.switch_to("Multinomial logit")
    person.choose("Base level", "Republican")
    peer = sm.MNLogit(party.cat.codes, design).fit(disp=False)
    assert shows(person, *-peer.params[1], *(peer.params[0] - peer.params[1]))

    person.press("Predict")
    person.enter("age", "30", within="#person")
    person.enter("income", "20", within="#person")
    assert re.findall(r"[\d.]+%", person.text(".shares")) == [f"{p:.1%}" for p in peer.predict([[1, 30, 20]])[0]]

    person.press("Tests", "A restriction", "[Independent]income")
    person.page.keyboard.type(" =")
    person.press("[Democrat]income")
    person.page.keyboard.press("Enter")
    person.wait()
    assert shows(person, peer.tvalues[0]["income"] ** 2, digits=2)


def test_factors_in_least_squares_compared_and_downloaded(person, wages, tmp_path):
    person.upload(wages)
    person.model("wage", "sex")
    person.press("Keep model")
    person.tick("education")
    person.choose("Shape of education", "categories")
    person.choose("Reference level of education", "4")
    peer = smf.ols("wage ~ sex + C(education, Treatment(4))", WAGES).fit()
    assert shows(person, *peer.params, *peer.bse)
    person.press(re.compile("^Compare"))
    gaps = smf.ols("wage ~ sex", WAGES).fit().params.iloc[1], peer.params.iloc[1]
    assert shows(person, *gaps, digits=3)

    def download(button):
        person.unfold("Download")
        return person.download(button, tmp_path)

    cells = [cell.text for row in docx.Document(download("Word")).tables[0].rows for cell in row.cells]
    assert {f"{gap:.3f}" for gap in gaps} <= set(numbers_in(" ".join(cells)))
    np.testing.assert_allclose(pt.load(download("Model file")).coef()["estimate"], peer.params)
    person.press("Plot")
    assert download("PDF").read_bytes().startswith(b"%PDF")


def test_counts_by_keyboard_alone(person, wages):
    keys = person.page.keyboard

    def press(key):
        keys.press(key)
        person.wait()

    def tab_to(locator):
        target = locator.element_handle()
        for _ in range(60):
            if target.evaluate("element => element === document.activeElement"):
                return
            keys.press("Tab")
        raise AssertionError(f"Tab does not reach {locator}")

    with person.page.expect_file_chooser() as chooser:
        tab_to(person.button("Choose a file…"))
        keys.press("Enter")
    chooser.value.set_files(wages)
    tab_to(person.button(re.compile("^accidents")))
    press("Enter")
    tab_to(person.control("age"))
    press("Space")
    assert shows(person, smf.negativebinomial("accidents ~ age", WAGES).fit(method="newton", disp=False).llf)
    tab_to(person.page.get_by_role("radio", name="Negative binomial"))
    press("ArrowDown")
    assert shows(person, *smf.poisson("accidents ~ age", WAGES).fit(disp=False).params)
    press("Control+z")
    assert person.text().startswith("Negative binomial")


def test_the_data_page_and_a_binary_outcome(person, wages):
    person.upload(wages)
    person.press("Data", "opinion")
    person.page.get_by_role("checkbox", name="Disagree").check()
    person.page.get_by_role("checkbox", name="Neither").check()
    person.press("Merge ticked")
    person.unfold("Keep only some rows")
    person.enter("Condition", "age > 30")
    person.press("Model")
    person.model("opinion", "age")
    person.choose("Event", "Agree")
    person.choose("Link", "probit")
    older = WAGES.query("age > 30")
    assert shows(person, *sm.Probit(older.opinion == "Agree", sm.add_constant(older.age)).fit(disp=False).params)


def test_bad_files_get_a_sentence(person, tmp_path):
    for name, content, reason in [
        ("cut.xlsx", b"PK\x03\x04" + bytes(50), "damaged"),
        ("empty.csv", b"", "empty"),
        ("noise.dta", bytes(range(256)), "noise.dta"),
        ("bad.polytome", b"{", "not a saved analysis"),
    ]:
        (tmp_path / name).write_bytes(content)
        person.upload(tmp_path / name)
        problem = " ".join(person.page.locator(".problem").all_inner_texts())
        assert reason in problem and "Traceback" not in problem and "temporary" not in problem
    with (large := tmp_path / "large.csv").open("wb") as sparse:
        sparse.truncate(LARGEST_UPLOAD + 1)
    person.requests.clear()
    person.upload(large)
    assert "over the limit of 1 GB" in person.text("#refused")
    assert not any("/upload" in url for url in person.requests)


def test_markup_in_the_data_stays_text(person, tmp_path):
    markup = "<img src=x onerror=document.title=1>"
    pd.DataFrame({markup: [markup, "b"] * 20, "x": range(40)}).to_csv(path := tmp_path / "markup.csv", index=False)
    person.upload(path)
    person.model(markup, "x")
    assert markup in person.text() and person.page.locator("img").count() == 0


def test_a_browser_without_the_token_is_refused(visitor, server):
    assert visitor.page.goto(server.address.partition("?")[0]).status == 403
    assert "lacks the app's present token" in visitor.text("body")


def test_long_work_shows_progress_leaves_the_page_usable_and_can_be_cancelled(person):
    person.press(re.compile("^randhie"))
    person.model("visits", "diseases")
    person.unfold("Weights, design and errors")
    person.unfold("Replicate weights and more")
    person.enter("Replications", "10000")
    person.control("Standard errors").select_option("bootstrap")
    person.button("Cancel").wait_for()
    assert person.page.locator("#output").evaluate("output => getComputedStyle(output).pointerEvents") == "none"
    person.control("coinsurance").click()
    person.control("Shape of coinsurance").wait_for()
    person.press("Cancel")
    assert person.text() == "Stopped before it finished. Run again"


def test_a_reload_a_restart_and_a_saved_analysis_on_a_newer_file(person, server, wages, tmp_path):
    with Server(server.home, wages) as first:
        person.visit(first.address)
        person.model("sex", "experience")
        person.press("Treat “-99” as missing")
        table = person.text()
        person.page.reload()
        person.wait()
        assert person.text() == table
        saved = person.download("Save analysis", tmp_path)
    person.control("age").click()
    person.page.get_by_text("Polytome has stopped").wait_for()
    assert person.page.locator("body.stale").count() == 1

    # The shared server is another process, which knows of this analysis only what a restarted one would.
    person.visit(server.address)
    person.press(re.compile("^wages.csv"))
    assert person.text() == table
    person.press("Undo")
    assert "Observations 2,000" in person.text()

    newer = wage_earners(3_000, seed=1)
    newer.to_stata(tmp_path / "newer.dta", write_index=False)
    person.unfold("File")
    person.upload(tmp_path / "newer.dta", "Use a newer file with the same columns…")
    assert "Observations 3,000" in person.text()
    person.unfold("File")
    person.upload(saved, "Open a saved analysis…")
    assert "It was made with wages.csv" in person.text("main")
    person.press("Use newer.dta, which is open")
    known = newer.query("experience >= 0")
    assert shows(person, *sm.Logit(known.sex == "woman", sm.add_constant(known.experience)).fit(disp=False).params)
