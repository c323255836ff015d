"""One shift at one feature, and the verification that decides what becomes of it."""

from collections.abc import Sequence

from surefoot import Result
from surefoot.builder.features import LIST, NOTES, SPEC, Feature, protection
from surefoot.builder.git import GitError
from surefoot.builder.workshop import Workshop
from surefoot.text import one_line

_INSTRUCTIONS = f"""\
You work one shift on a software project. Earlier shifts left notes, and later ones will read yours.
Make the one feature that you are given work, and break nothing that worked before. Run its verifier \
with run_command until it passes.
Afterwards your files are verified in a fresh checkout, without whatever git ignores, and committed for \
you. Changes to {LIST}, {NOTES}, the set-up script and protected tests are undone first.
End with a sentence or two for the next shift."""

_RECENT = 6  # Lines of the notes and of the log. With a fixed number, late shifts cost what early ones do.


async def work(
    shop: Workshop, base: str, features: Sequence[Feature], feature: Feature
) -> tuple[str, Result[str]]:
    """Let the model work on `base`, once it is set up. Returns a commit of what it left, unverified."""
    task = _task(shop, base, features, feature)
    result = await shop.converse(task, name="builder", instructions=_INSTRUCTIONS)
    note = one_line(result.output or f"The shift ended early: {result.message}")
    try:
        tree, undone = shop.worktree.snapshot(base, protection(features))
    except (GitError, OSError) as error:
        tree, undone, note = base, [], f"Its files could not be recorded: {one_line(str(error))}"
    if undone:
        note += f" (Changes to protected files were undone: {one_line(', '.join(undone), 200)}.)"
    subject = one_line(f"{feature.id}: {feature.description}", 72)
    return shop.repository.commit(tree, parent=base, message=f"{subject}\n\n{note}"), result


async def failure(
    shop: Workshop, commit: str, base: str, features: Sequence[Feature], feature: Feature
) -> str | None:
    """Why `commit` cannot land, or None if `feature` and all that passed before pass on it."""
    due = [feature, *(other for other in features if other.status == "passing")]
    if trouble := await shop.set_up(commit, to_verify=due, since=base):
        return trouble
    for other in due:
        if not (finished := await shop.run(other.verify)).passed:
            broke = "" if other is feature else f"It broke {other.id}, which passed before: "
            return f"{broke}`{one_line(other.verify)}` {finished.report(1500)}"
    if rewritten := list(filter(protection(features), shop.worktree.changed_since(commit))):
        return f"Protected files changed while it was being verified: {one_line(', '.join(rewritten))}"
    return None


def _task(shop: Workshop, base: str, features: Sequence[Feature], feature: Feature) -> str:
    repository = shop.repository
    notes = (repository.read(base, NOTES) or "").strip().splitlines()[-_RECENT:]
    log = repository.log(base, f"-{_RECENT}", "--format=%s").splitlines()
    passing = sum(other.status == "passing" for other in features)
    parts = [
        f"Feature {feature.id}: {feature.description}\nVerifier: {feature.verify}"
        + (f"\nProtected: {', '.join(feature.protect)}" if feature.protect else ""),
        f"{passing} of {len(features)} features pass."
        + (f" The whole job is described in {SPEC}." if repository.read(base, SPEC) else ""),
        f"The end of {NOTES}:\n" + "\n".join(one_line(line, 400) for line in notes) if notes else "",
        "Recent commits:\n" + "\n".join(one_line(line, 100) for line in log),
    ]
    if attempts := repository.attempts(feature):
        commit = attempts[-1][0]
        why = repository.log(commit, "-1", "--format=%b").strip()
        parts.append(f"The last attempt failed and was set aside (`git show {commit[:10]}`):\n{why}")
    return "\n\n".join(filter(None, parts))
