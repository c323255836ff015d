"""`run` and `resume`."""

import os
import sys
from functools import partial
from typing import Annotated

import typer

from surefoot.attachment import Attachment
from surefoot.cli import output
from surefoot.cli.loading import names_agent
from surefoot.cli.options import (
    AttachOption,
    ConversationOption,
    JournalOption,
    JsonOption,
    McpConfigOption,
    ModelOption,
    ScopeOption,
    SecondsOption,
    StepsOption,
    TokensOption,
    UsdOption,
    budget_of,
    default_model,
    existing_journal,
)
from surefoot.errors import SurefootError
from surefoot.journal.journal import Journal, store_of
from surefoot.text import encoding_of, plain_newlines, well_formed

LONGEST_TASK = 1_000_000  # Bytes on stdin.

PolicyOption = Annotated[
    str | None,
    typer.Option("--policy", metavar="FILE", help="Which actions may run. One that it does not list asks."),
]
WorkspaceOption = Annotated[
    str | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        help="Give the agent this folder's files. Default for the built-in agent: the current folder.",
    ),
]


def register(app: typer.Typer) -> None:
    app.command()(run)
    app.command()(resume)


def run(
    first: Annotated[str | None, typer.Argument(metavar="AGENT", hidden=True)] = None,
    rest: Annotated[list[str] | None, typer.Argument(metavar="TASK", hidden=True)] = None,
    model: ModelOption = None,
    workspace: WorkspaceOption = None,
    policy: PolicyOption = None,
    mcp_config: McpConfigOption = None,
    attach: AttachOption = None,
    run_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Name the run. The same command again resumes it.")
    ] = None,
    scope: ScopeOption = None,
    conversation: ConversationOption = None,
    steps: StepsOption = None,
    tokens: TokensOption = None,
    seconds: SecondsOption = None,
    usd: UsdOption = None,
    journal: JournalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run an agent or a workflow on a task.

    AGENT is app.py:agent or package.module:agent. Without one, a built-in agent lists, reads and searches
    the workspace, calculates, and asks before it changes a file.

    Without a TASK it is read from stdin, and on a terminal this is a chat.
    """
    from surefoot.cli import driving
    from surefoot.cli.launch import Launch
    from surefoot.runtime.options import RunOptions

    budget_of(steps, tokens, seconds, usd)
    attachments = [Attachment.load(path) for path in attach or ()]  # Before the agent changes the folder.
    words = [] if first is None else [first, *(rest or ())]
    named = words.pop(0) if words and names_agent(words[0]) else None
    if not named:
        model, workspace = model or default_model(), workspace or "."
    launch = Launch(folder=os.getcwd(), agent=named, steps=steps, tokens=tokens, seconds=seconds, usd=usd)
    launch = launch.changed(model=model, workspace=workspace, policy=policy, mcp_config=mcp_config)
    build = partial(launch.build, None if journal is None else Journal(journal))

    if words or not (run_id or (output.is_terminal(sys.stdin) and not as_json)):
        task: str | None = _task(words)  # First, since building may mean a long download.
        agent = build()
    elif run_id:
        agent = build()
        task = None if store_of(agent.journal).origin(run_id) is not None else _task(words)
    elif attachments:
        raise typer.BadParameter("--attach needs a TASK")
    else:
        return driving.chat(build(), launch, scope, conversation)
    options = RunOptions(
        task, run_id, scope, conversation=conversation, attachments=attachments if task else None
    )
    driving.see_through(agent, launch, options, as_json=as_json)


def resume(
    first: Annotated[str, typer.Argument(metavar="RUN", hidden=True)],
    second: Annotated[str | None, typer.Argument(metavar="AGENT", hidden=True)] = None,
    model: ModelOption = None,
    workspace: WorkspaceOption = None,
    policy: PolicyOption = None,
    steps: StepsOption = None,
    tokens: TokensOption = None,
    seconds: SecondsOption = None,
    usd: UsdOption = None,
    journal: JournalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Go on with a run that waits, failed, ran out of budget or lost its process.

    It goes on with the agent, folder and options that it last had, but for those given here. A run that
    was started from Python needs its AGENT, as app.py:agent or package.module:agent.
    """
    from surefoot.cli.driving import go_on

    budget_of(steps, tokens, seconds, usd)
    # In either order. A run's id may well have a colon, so a file has the better claim to be the agent.
    words = [first] if second is None else [second, first]
    *named, run_id = sorted(words, key=lambda word: (not names_agent(word), ".py" not in word))
    if not all(map(names_agent, named)):
        raise typer.BadParameter("give one run's id, and perhaps its agent as app.py:agent")
    go_on(
        None if journal is None else existing_journal(journal),
        run_id,
        *named,
        as_json=as_json,
        model=model,
        workspace=workspace,
        policy=policy,
        steps=steps,
        tokens=tokens,
        seconds=seconds,
        usd=usd,
    )


def _task(words: list[str]) -> str:
    piped = words == ["-"] or not (words or output.is_terminal(sys.stdin))
    task = _piped_task() if piped else well_formed(" ".join(words))
    if not task.strip():
        raise typer.BadParameter(
            'there is no task; give one in quotes, as in surefoot run "TASK", or on stdin'
        )
    return task


def _piped_task() -> str:
    data = sys.stdin.buffer.read(LONGEST_TASK + 1) if sys.stdin else b""
    if len(data) > LONGEST_TASK:
        raise SurefootError(f"the task is over {LONGEST_TASK:,} bytes; put the text in the workspace instead")
    try:
        return plain_newlines(well_formed(data.decode(encoding_of(data)))).strip()
    except UnicodeDecodeError:
        raise SurefootError("the task on stdin is not UTF-8 text; save it as UTF-8") from None
