"""A seeded simulation of what a verifier is worth. The loop is real; the model and the errors are simulated.

    python benchmarks/reliability.py [--runs 2000] [--seed 0]

The task is a chain of 20 tool calls, each fed the result of the one before, so one bad result spoils the
answer. The tool gets 5% of its results wrong. A verifier on the result notices a share of those, and the model
then makes the call again.
"""

import argparse
import asyncio
import json
import math
import random
from dataclasses import dataclass

from surefoot import Agent, Budget, Context, Journal, Reject, guard, tool
from surefoot.core.messages import ToolResult
from surefoot.testing import ScriptedModel, call

STEPS = 20
ERROR_RATE = 0.05
CATCHES = (0, 0.8, 1)


@dataclass(frozen=True)
class World:
    chance: random.Random
    catches: float


@dataclass(frozen=True)
class Outcome:
    succeeded: float  # The share of runs whose answer is right.
    extra_steps: float  # For each run, beyond its 20 calls and its answer.


def following(value: int) -> int:
    """One to one, so a chain that has gone wrong never comes right again by luck."""
    return (value * 48_271 + 11) % (2**31 - 1)


@tool
async def advance(ctx: Context[World], step: int, value: int) -> dict[str, int]:
    """The next value of the chain."""
    error = ctx.deps.chance.randrange(1, 1000) if ctx.deps.chance.random() < ERROR_RATE else 0
    return {"step": step + 1, "value": following(value) + error}


@guard("result")
async def verifier(run, result):
    if result["value"] != following(run.call.args["value"]) and run.deps.chance.random() < run.deps.catches:
        return Reject("it does not check out")


def model(prompt):
    """It trusts the last result that it was shown, and knows nothing else."""
    shown = (m for m in reversed(prompt.messages) if isinstance(m, ToolResult) and not m.is_error)
    last = json.loads(next(shown, prompt.messages[0]).text)
    return str(last["value"]) if last["step"] == STEPS else call("advance", **last)


def expected(catches: float) -> float:
    """A step is tried until it is right or its error slips through."""
    return ((1 - ERROR_RATE) / (1 - ERROR_RATE * catches)) ** STEPS


async def simulate(catches: float, runs: int, seed: int = 0) -> Outcome:
    world, right, steps = World(random.Random(seed), catches), 0, 0
    with Journal(":memory:") as journal:
        for start in range(runs):
            agent = Agent(
                ScriptedModel(model),
                tools=[advance],
                guards=[verifier] if catches else [],
                budget=Budget(steps=2 * STEPS),
                journal=journal,
            )
            result = await agent.run(json.dumps({"step": 0, "value": start}), deps=world)
            truth = start
            for _ in range(STEPS):
                truth = following(truth)
            right += result.output == str(truth)
            steps += result.usage.steps
    return Outcome(right / runs, steps / runs - STEPS - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=2000, help="for each setting")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(f"Simulation: {options.runs:,} runs a setting, {STEPS} steps each, {ERROR_RATE:.0%} going wrong")
    print(f"{'errors caught':<15}{'right answers':<18}{'by arithmetic':<15}extra steps a run")
    for catches in CATCHES:
        outcome = asyncio.run(simulate(catches, options.runs, options.seed))
        margin = 1.96 * math.sqrt(outcome.succeeded * (1 - outcome.succeeded) / options.runs)
        measured = f"{outcome.succeeded:.1%} ± {margin:.1%}"
        print(f"{catches:<15.0%}{measured:<18}{expected(catches):<15.1%}{outcome.extra_steps:.2f}")


if __name__ == "__main__":
    main()
