"""Which shift comes next, and what lands. The job's state is the repository: a restart is just a start."""

from collections.abc import Callable, Sequence

from surefoot.builder import shift
from surefoot.builder.features import (
    LIST,
    NOTES,
    Feature,
    Status,
    is_test,
    marked,
    named_by,
    protection,
    render,
    unmatched,
)
from surefoot.builder.initializer import initialize
from surefoot.builder.progress import Halt, Progress, progress_of, standing
from surefoot.builder.repository import ref_part
from surefoot.builder.workshop import Workshop
from surefoot.errors import SurefootError
from surefoot.text import one_line

_ATTEMPTS = 3


class Job:
    def __init__(
        self, shop: Workshop, watch: Callable[[Progress], None] | None, features: tuple[Feature, ...]
    ) -> None:
        self.shop, self.repository, self.watch, self.features = shop, shop.repository, watch, features
        self.sound = ""  # The commit on which this process has seen every passing feature pass.

    async def run(self, spec: str, shifts: int | None) -> Progress:
        shop = self.shop
        await shop.settle()
        self.warn()
        last_shift = None if shifts is None else shop.ledger.shifts + shifts
        try:
            if spec:
                await initialize(shop, spec, self.tell)
            self.repository.drop_all("plan")  # On every start: a kill may have come just after it landed.
            while await self.advance(may_work=last_shift is None or shop.ledger.shifts < last_shift):
                pass
            end = standing(self.features)
        except Halt as halt:
            end = halt
        finally:
            shop.ledger.verified = self.sound or shop.ledger.verified
            shop.ledger.save(self.repository.state)
        return progress_of(end, self.features, shop.ledger)

    def warn(self) -> None:
        """Point out what would waste shifts, or let one pass without doing the work."""
        if self.repository.has_uncommitted_changes():
            self.tell("uncommitted changes are left as they are; shifts do not see them")
        files, protected = self.repository.files("HEAD"), protection(self.features)
        named = {path for feature in self.features for path in named_by(feature)}
        for why, paths in {
            "no committed file matches the protected": unmatched(self.features, files),
            "verifiers will not find the uncommitted": named.intersection(self.repository.untracked()),
            "a shift could rewrite the unprotected": [
                path for path in named.intersection(files) if is_test(path) and not protected(path)
            ],
        }.items():
            if paths:
                self.tell(f"{why} {one_line(', '.join(sorted(paths)), 200)}")

    async def advance(self, *, may_work: bool) -> bool:
        """Do the one next thing that the repository calls for. False if there is none."""
        base = self.repository.head()
        self.features = self.repository.features(base)
        if not self.features:
            raise SurefootError(f"{LIST} is no longer in the latest commit; restore it")
        if base != self.sound:
            await self.audit(base)
            return True
        feature = next((feature for feature in self.features if feature.status == "failing"), None)
        if feature is None:
            return False
        # A failed shift leaves the branch where it was, so failures in a row share their parent.
        if sum(parent == base for _, parent in self.repository.attempts(feature)) >= _ATTEMPTS:
            self.mark(base, [feature], "blocked", f"blocked after {_ATTEMPTS} failed shifts")
        elif candidate := self.repository.kept(f"unlanded/{ref_part(feature)}"):
            await self.judge(base, feature, candidate)
        elif may_work:
            await self.work(base, feature)
        else:
            return False
        return True

    async def audit(self, base: str) -> None:
        """The list's word is not taken: someone may have edited it, or the code, since it was verified."""
        claimed = [feature for feature in self.features if feature.status == "passing"]
        if claimed:
            # A kill just after a landing leaves its ref behind.
            self.repository.drop(*(f"unlanded/{ref_part(feature)}" for feature in claimed))
            self.tell(f"verifying again the {len(claimed)} marked as passing")
            await self.set_up(base, to_verify=claimed)
        if broken := [feature for feature in claimed if not (await self.shop.run(feature.verify)).passed]:
            self.mark(base, broken, "failing", "marked as passing, but the verifier fails")
        else:
            self.sound = base

    async def work(self, base: str, feature: Feature) -> None:
        shop = self.shop
        shop.check_budget()
        await self.set_up(base)
        shop.ledger.shifts += 1
        self.tell(f"shift {shop.ledger.shifts}: {feature.id}")
        candidate, result = await shift.work(shop, base, self.features, feature)
        exhausted = shop.exhaustion(result)
        if result.usage.steps:
            self.repository.keep(f"unlanded/{ref_part(feature)}", candidate)
            # A shift that the job's budget cut short may land, but is not held against the feature.
            await self.judge(base, feature, candidate, counts=not exhausted)
        if exhausted and any(other.status == "failing" for other in self.features):
            raise exhausted
        if not result.usage.steps:
            raise Halt("stopped", result.reason, f"a shift cannot start: {result.message}")

    async def set_up(self, base: str, *, to_verify: Sequence[Feature] = ()) -> None:
        """A script that fails on the branch itself is no shift's fault, and no shift may change it."""
        if trouble := await self.shop.set_up(base, to_verify=to_verify):
            fix = "allow it the network (--network), or " if self.shop.offline else ""
            raise Halt("failed", "setup", f"{trouble}\nTo go on, {fix}correct the script and commit it.")

    async def judge(self, base: str, feature: Feature, candidate: str, *, counts: bool = True) -> None:
        """Verify a finished shift's work, then land it or set it aside."""
        shop, repository, name = self.shop, self.repository, ref_part(feature)
        subject, _, note = repository.log(candidate, "-1", "--format=%B").strip().partition("\n\n")
        why, tree = None, candidate
        if repository.git("rev-parse", f"{candidate}^") != base:
            if shop.worktree.replay(candidate, onto=base):
                tree, _ = shop.worktree.snapshot(base, protection(self.features))
            else:
                why = "It conflicts with commits that were made meanwhile."
        # The commit that is verified is the very one that lands.
        files = self.records(base, [feature], "passing", f"passing. {note}")
        commit = repository.commit(tree, parent=base, message=f"{subject}\n\n{note}", files=files)
        if why := why or await shift.failure(shop, commit, base, self.features, feature):
            attempt = repository.commit(tree, parent=base, message=f"{subject}\n\n{why}\n\nIts note: {note}")
            repository.keep(f"{'attempts' if counts else 'cut-short'}/{name}/{shop.ledger.shifts}", attempt)
            self.tell(f"{feature.id} failed: {one_line(why, 160)}")
        elif repository.land(commit, base=base):
            self.sound, self.features = commit, marked(self.features, [feature], "passing")
            self.tell(f"{feature.id} passes")
        else:
            return  # The branch has moved: the work will be verified again on top of it.
        repository.drop(f"unlanded/{name}")

    def mark(self, base: str, which: Sequence[Feature], status: Status, why: str) -> None:
        subject = f"{one_line(', '.join(str(feature.id) for feature in which), 60)}: {why}"
        commit = self.repository.commit(
            base, parent=base, message=subject, files=self.records(base, which, status, why)
        )
        if self.repository.land(commit, base=base):
            self.sound, self.features = commit, marked(self.features, which, status)
            self.tell(subject)

    def records(self, base: str, which: Sequence[Feature], status: Status, note: str) -> dict[str, str]:
        """The list and the notes, with a new status for some features."""
        notes = (self.repository.read(base, NOTES) or "# Progress\n\n").removesuffix("\n")
        lines = "".join(f"- {feature.id}: {note}\n" for feature in which)
        return {LIST: render(marked(self.features, which, status)), NOTES: f"{notes}\n{lines}"}

    def tell(self, message: str) -> None:
        self.shop.ledger.doing = message
        self.shop.ledger.save(self.repository.state)
        if self.watch:
            self.watch(progress_of(Halt("running", "", message), self.features, self.shop.ledger))
