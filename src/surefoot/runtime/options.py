"""One request to start or advance a run."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from surefoot.attachment import Attachment, checked_attachments
from surefoot.core import events as e
from surefoot.core.arguments import MAX_CHARS, digest
from surefoot.core.budget import Budget
from surefoot.core.verdicts import Answer
from surefoot.errors import SurefootError
from surefoot.journal.feed import Event
from surefoot.text import well_formed
from surefoot.tools.signature import Arguments
from surefoot.tools.tool import Tool

MAX_NAME = 200


class RunOptions(NamedTuple):
    task: str | None = None
    run_id: str | None = None
    scope: str | None = None
    deps: Any = None
    budget: Budget | None = None
    conversation: str | None = None
    answers: Mapping[str, Answer] | None = None
    attachments: Sequence[Attachment] | None = None
    origin: dict[str, Any] | None = None  # How the CLI can find the agent again.
    takeover: bool = False  # The last driver is known to be lost, though it may still hold its locks.
    submit: bool = False  # Journal the task, and leave the rest to another driver.
    listen: Callable[[Event], None] | None = None  # Takes each public event, once it is stored.
    deltas: bool = False  # `listen` also takes the model's text as it comes.
    substitute: Callable[[Tool], Tool] | None = None  # In an eval, what runs in place of each tool.
    events: Sequence[e.Event] = ()  # For a new call through a `Gate`: its `Called`, in place of a task.
    # The caller of such a call is waiting for it, and has seen to its place in the queue.
    attended: bool = False
    unaffected: bool = False  # That caller has just found that no stop or earlier call bears on it.
    vetted: Arguments | None = None  # If so, its arguments, unless they were validated before a wait.

    def checked(self) -> "RunOptions":
        """The same options with a run id, or an error that says what is wrong with them."""
        check_names(run_id=self.run_id, scope=self.scope, conversation=self.conversation)
        if not isinstance(self.budget, Budget | None):
            raise SurefootError(f"budget must be a Budget, as in Budget(steps=50), not {self.budget!r}")
        if self.task is None and self.run_id is None:
            raise SurefootError("give a task to start a run, or a run_id to resume one")
        task = None if self.task is None else checked_task(self.task)
        if (attachments := checked_attachments(self.attachments)) and task is None:
            raise SurefootError("attachments go with a task; a run that is resumed has its own already")
        return self._replace(task=task, attachments=attachments, run_id=self.run_id or secrets.token_hex(8))


def task_digest(task: str, attachments: Sequence[Attachment] | None) -> str:
    """What tells one task from another. With no attachments it is as format 1 had it."""
    return digest(task, *(one.digest for one in attachments or ()))


def check_names(**names: object) -> None:
    for field, name in names.items():
        if name is not None and not (isinstance(name, str) and _is_name(name)):
            rule = f"1 to {MAX_NAME} printable characters"
            raise SurefootError(f"{field} must be a string of {rule}, not {repr(name)[:MAX_NAME]}")


def _is_name(name: str) -> bool:
    return bool(name.strip()) and len(name) <= MAX_NAME and name.isprintable()


def checked_task(task: object) -> str:
    if not isinstance(task, str):
        raise SurefootError(f"a task is text, not a {type(task).__name__}; pass objects through deps")
    if len(task) > MAX_CHARS:
        raise SurefootError(f"the task is longer than {MAX_CHARS:,} characters; let a tool read it in parts")
    if not task.strip():
        raise SurefootError("the task is empty; say what is to be done")
    return well_formed(task)
