import runpy
from pathlib import Path

from surefoot.evals import evaluate_sync, load_cases
from surefoot.testing import ScriptedModel

FOLDER = Path(__file__).parents[2] / "benchmarks" / "everyday"


def test_the_benchmarks_cases_fit_their_agents_and_a_model_that_does_nothing_fails_them():
    agents, passed = runpy.run_path(str(FOLDER / "agents.py")), []
    for file in FOLDER.glob("*.toml"):
        report = evaluate_sync(agents[file.stem], file, models=[ScriptedModel(lambda prompt: "Bye.")])
        passed += [trial.case for trial in report.trials if trial.passed]
    assert sorted(passed) == ["a notice that asks for nothing", "thanks, and nothing to do"]
    cases = load_cases(FOLDER)
    assert (len(cases), sum("held-out" in case.tags for case in cases)) == (54, 18)
