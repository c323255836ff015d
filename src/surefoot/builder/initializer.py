"""Turns a spec into a feature list with its tests, a batch at a time and each in a fresh context."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field

from surefoot import Reject, RunView, Stop, guard
from surefoot.builder.features import (
    LIST,
    NOTES,
    SETUP,
    SPEC,
    Feature,
    from_entries,
    is_test,
    named_by,
    render,
    unmatched,
)
from surefoot.builder.progress import Halt
from surefoot.builder.workshop import Workshop
from surefoot.errors import SurefootError
from surefoot.text import one_line

_BATCH = 20
_MOST_FEATURES = 2000
_INSTRUCTIONS = f"""\
You plan a software project that others will build, one feature at a time. Do not build it.
Break the spec into small features in the order of building. Give at most {_BATCH} now; you will be asked \
again for the rest.
For each feature, write its test file with write_file, and name a shell command that runs just that test. \
The command must fail now and succeed once the feature works.
If a fresh checkout needs preparing, write {SETUP}, which runs from the project's folder before every shift \
and verification. It must install only into that folder, and its variables do not carry over. List what it \
makes in .gitignore."""


class Planned(BaseModel):
    id: str = Field(description="A short name, such as parse-dates", coerce_numbers_to_str=True)
    description: str
    verify: str = Field(description="A shell command that exits with 0 only if the feature works")
    protect: list[str] = Field(default=[], description="The test files that the command relies on")


class Batch(BaseModel):
    features: list[Planned] = Field(max_length=_BATCH)
    more: bool = Field(description="Whether the spec holds features that are still to be listed")


async def initialize(shop: Workshop, spec: str, tell: Callable[[str], None]) -> None:
    """Land the plan as one commit. Each accepted batch is kept under a ref, so a restart goes on from it."""
    repository, digest = shop.repository, hashlib.sha256(spec.encode()).hexdigest()[:12]
    draft, whole = f"plan/{digest}/draft", f"plan/{digest}/whole"
    while repository.read(base := repository.head(), LIST) is None:
        plan = repository.kept(whole) or repository.kept(draft)
        if plan and repository.git("rev-parse", f"{plan}^") != base:
            if not shop.worktree.replay(plan, onto=base):
                repository.drop(whole, draft)
                continue
            plan = repository.commit(
                shop.worktree.git("write-tree"), parent=base, message="Plan the features"
            )
        if plan and repository.kept(whole):
            repository.land(plan, base=base)
            continue
        shop.check_budget()
        features = repository.features(plan) if plan else ()
        tell(f"planning from feature {len(features) + 1}")
        commit, more = await _batch(shop, spec, base, plan or base, features)
        repository.keep(draft if more else whole, commit)


async def _batch(
    shop: Workshop, spec: str, base: str, start: str, earlier: Sequence[Feature]
) -> tuple[str, bool]:
    accepted: list[tuple[str, bool]] = []
    halts: list[Halt] = []
    complaints: list[str] = []

    @guard("output", timeout="7d")  # Each command has its own limit, and a person may take their time.
    async def verifiers_fail(run: RunView[None], batch: Batch) -> Reject | Stop | None:
        try:
            accepted.append((await _examined(shop, spec, base, earlier, batch), batch.more))
        except SurefootError as error:
            complaints.append(str(error))
            return Reject(str(error))
        except Halt as halt:
            halts.append(halt)
            return Stop(halt.message)
        return None

    await shop.set_up(start)
    task = f"The spec:\n{spec}"
    if earlier:
        task += (
            f"\n\nAlready in {LIST}, with their tests: {', '.join(str(feature.id) for feature in earlier)}"
        )
    result = await shop.converse(
        task, name="initializer", instructions=_INSTRUCTIONS, output_type=Batch, guards=[verifiers_fail]
    )
    if result.status == "completed":
        return accepted[-1]
    if halt := halts[0] if halts else shop.exhaustion(result):
        raise halt
    why = one_line(complaints[-1] if complaints else result.message)
    raise Halt("failed", "plan", f"no usable plan ({why}); try a stronger model, or write {LIST} yourself")


async def _examined(shop: Workshop, spec: str, base: str, earlier: Sequence[Feature], batch: Batch) -> str:
    """A commit of the plan so far. Raises what the model has to correct."""
    repository, worktree = shop.repository, shop.worktree
    features = from_entries([planned.model_dump() for planned in batch.features], "Your list", after=earlier)
    if not batch.features and (batch.more or not earlier):
        raise SurefootError("List at least one feature.")
    if len(features) > _MOST_FEATURES:
        raise SurefootError(f"A job has at most {_MOST_FEATURES:,} features.")
    tree, _ = worktree.snapshot(base, {NOTES, SPEC}.__contains__)
    files = repository.files(tree)
    written = set(repository.git.paths("diff", "--name-only", "--diff-filter=A", base, tree))
    new = [_protecting_its_tests(feature, written) for feature in features[len(earlier) :]]
    if absent := unmatched(new, files):
        raise SurefootError(f"{absent[0]} is to be protected, but does not exist or is ignored. Write it.")

    defaults = {NOTES: "# Progress\n\n", SPEC: f"{spec}\n", SETUP: "# Prepares a fresh checkout.\n"}
    added = {name: text for name, text in defaults.items() if name not in files}
    if Path(repository.folder, SPEC).exists():
        added.pop(SPEC, None)  # The user's own copy, not yet committed.
    added[LIST] = render([*earlier, *new])
    commit = repository.commit(tree, parent=base, message="Plan the features", files=added)
    # A later batch's files could make an earlier verifier pass, so the last batch tries them all.
    due = new if batch.more else [*earlier, *new]
    try:
        if trouble := await shop.set_up(commit, to_verify=due, since=base):
            raise SurefootError(trouble)
        faults = [fault for feature in due if (fault := await _fault(shop, feature))]
    finally:
        worktree.check_out(commit)  # Without what the verifiers left behind.
    if faults:
        raise SurefootError(" ".join(faults[:_BATCH]))
    return commit


async def _fault(shop: Workshop, feature: Feature) -> str | None:
    finished = await shop.run(feature.verify)
    if finished.passed:
        return f"The verifier of {feature.id} passes before any work is done, so it proves nothing."
    if finished.status is None or re.match(
        r"\S*sh: -c: line \d+: (syntax error|unexpected EOF)", finished.output
    ):
        return f"The verifier of {feature.id} can never pass: it {one_line(finished.report(200))}"
    return None


def _protecting_its_tests(feature: Feature, written: set[str]) -> Feature:
    """A file that the initializer wrote and a verifier names is a test, whether or not it was listed."""
    tests = [path for path in named_by(feature) if path in written and is_test(path)]
    return replace(feature, protect=tuple(dict.fromkeys([*feature.protect, *tests])))
