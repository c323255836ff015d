"""Score a model on the everyday cases, with the tuning part and the held-out part apart.

python benchmarks/everyday/score.py MODEL [--keep FOLDER] [--format-of COMMIT]

To see why a case fails: surefoot eval benchmarks/everyday/agents.py:shop benchmarks/everyday/shop.toml --perform
"""

import argparse
import io
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

import agents

from surefoot import models
from surefoot.evals import evaluate_sync, load_cases

ROOT = Path(__file__).parents[2]


def in_format_of(commit, model, folder):
    """The embedded model with these weights, as an earlier commit has it. The loop and the judge stay today's."""
    from surefoot.models.local import weights

    path = weights.find(model.partition(":")[2]).path
    archive = subprocess.check_output(["git", "archive", f"{commit}:src/surefoot/models", "local"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    for name in [name for name in sys.modules if name.startswith("surefoot.models.local")]:
        del sys.modules[name]
    models.__path__.insert(0, folder)
    return models.resolve(f"local:{path}")


def show(trial):
    print(f"{'pass' if trial.passed else 'FAIL'}  {trial.case}  {'; '.join(trial.failures)}", flush=True)


def score(model, keep):
    tried, passed, taken = Counter(), Counter(), 0
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        agent, cases = getattr(agents, file.stem), load_cases(file)
        # These agents' actions change nothing, and their replies are part of the task.
        report = evaluate_sync(agent, cases, models=[model], perform=True, folder=keep, on_trial=show)
        taken += report.usage.steps
        for case, trial in zip(cases, report.trials, strict=True):
            part = "held-out" if "held-out" in case.tags else "tuning"
            tried[part] += 1
            passed[part] += trial.passed
    parts = ", ".join(f"{part} {passed[part]} of {tried[part]}" for part in tried)
    return f"{parts}, in {taken} steps"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--keep", help="a folder for the journals, from which an interrupted run goes on")
    parser.add_argument("--format-of", metavar="COMMIT", help="put each step to the model as this commit did")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = in_format_of(options.format_of, options.model, folder) if options.format_of else options.model
        print(f"{options.model}: {score(model, options.keep)}")


if __name__ == "__main__":
    main()
