import polytome as pt


def test_crude_and_adjusted_with_counts(cli):
    options = "--layout wide --exponentiate --counts --show p --per 'age=10 years'"
    fit = pt.multinomial("party ~ age + vote", "anes.csv")
    models = {"Crude": fit.unadjusted(), "Adjusted": fit}
    wanted = pt.table(models, layout="wide", exponentiate=True, counts=True, show="p", per={"age": "10 years"})
    assert cli(f"table model.json --data anes.csv --unadjusted {options}").out.strip() == wanted.to_text()
    assert "age, per 10 " in cli("table model.json --per age=10").out
    assert "--data" in cli("table model.json --unadjusted").err


def test_a_model_file_as_the_sample(cli):
    cli("fit linear 'age ~ income' anes.csv --subset 'tv_news > 2 and not missing(vote)' --save full.json")
    cli("fit linear 'age ~ 1' anes.csv --sample full.json --save small.json")
    assert pt.load("small.json").nobs == pt.load("full.json").nobs < 944
    assert "never overwritten" in cli("fit linear 'age ~ 1' anes.csv --sample full.json --save full.json").err
