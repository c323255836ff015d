"""Commits what a job starts from: the feature list and its files, or all of a new repository."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from surefoot.builder.features import LIST, NOTES, SETUP, SPEC, Feature, covers, render
from surefoot.builder.ledger import JobLedger
from surefoot.builder.repository import Repository
from surefoot.tools.files import is_database, is_secret

_START, _TAKE_UP = "Start the project", "Take up the feature list"


def adopt(repository: Repository, features: Sequence[Feature], ledger: JobLedger) -> None:
    """`features` is the list as the checkout has it, if it has one."""
    git, untracked = repository.git, [path for path in repository.untracked() if not is_secret(path)]
    listed = [LIST] if features else []
    wanted = covers([NOTES, SETUP, SPEC, *(path for feature in features for path in feature.protect)])
    own = [*listed, *filter(wanted, untracked)] if features else []
    is_new = not (repository.commit_of(repository.ref) or repository.commit_of("HEAD"))
    if is_new:
        plain = [p for p in untracked if not (p.endswith("/") or is_database(repository.folder / p))]
        if repository.branch:
            (index := repository.with_index_of(None)).stage([*git.paths("ls-files"), *plain, *listed])
            git("update-ref", repository.ref, git("commit-tree", index("write-tree"), "-m", _START), "")
        else:
            git.stage(plain + listed)
            git("commit", "--quiet", "--allow-empty", f"--message={_START}")
    if repository.branch:
        _copy_to_branch(repository, [path for path in own if not path.endswith("/")], features, ledger)
    elif (
        features
        and not is_new
        and (own != listed or git("status", "--porcelain", "--ignored", "-u", "--", LIST))
    ):
        git.on_paths(own, "add", "--force")
        git.on_paths(own, "commit", "--quiet", "--only", f"--message={_TAKE_UP}")


def _copy_to_branch(
    repository: Repository, paths: list[str], features: Sequence[Feature], ledger: JobLedger
) -> None:
    """The branch moves on while the checkout stays, so a file is copied only if it is new or was edited."""
    tip = repository.commit_of(repository.ref)
    base = tip or repository.git("rev-parse", "HEAD")
    held = set(repository.files(tip)) if tip else set()
    digests = {
        path: hashlib.sha256(file.read_bytes()).hexdigest()
        for path in paths
        if (file := repository.folder / path).is_file()
    }
    changed = [p for p, digest in digests.items() if p not in held or ledger.adopted.get(p, digest) != digest]
    (index := repository.with_index_of(base)).stage(changed)
    tree, commit = index("write-tree"), base
    if tree != repository.git("rev-parse", f"{base}^{{tree}}"):
        files = {}
        if LIST in changed and LIST in held:  # The checkout's copy does not know what has passed since.
            passing = {(f.id, f.verify) for f in repository.features(base) if f.status == "passing"}
            files[LIST] = render(
                replace(f, status="passing") if (f.id, f.verify) in passing else f for f in features
            )
        commit = repository.commit(tree, parent=base, message=_TAKE_UP, files=files)
    repository.git("update-ref", repository.ref, commit, tip or "")
    ledger.branch, ledger.adopted = repository.branch, ledger.adopted | digests
    ledger.save(repository.records)
