"""`serve`: a gate's tools, offered to MCP clients."""

import asyncio
import os
import sys
from collections.abc import Callable, Coroutine
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from surefoot.cli import output, report
from surefoot.cli.loading import load_any
from surefoot.cli.options import JournalOption, ScopeOption
from surefoot.cli.signals import on_signals
from surefoot.errors import SurefootError, needs_extra

if TYPE_CHECKING:
    from surefoot.external.gate import Gate


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    target: Annotated[
        str | None,
        typer.Argument(metavar="[GATE]", help="Such as app.py:gate. With --mcp-config, none is needed."),
    ] = None,
    mcp_config: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The MCP servers to guard, in the format that clients use."),
    ] = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Default: the gate's own. With none, every action needs approval."),
    ] = None,
    journal: JournalOption = None,
    conversation: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Within which retries and repeats are recognised. Default: the gate's name."
        ),
    ] = None,
    scope: ScopeOption = None,
    http: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, metavar="PORT", help="Serve over HTTP, to bearers of SUREFOOT_SERVE_TOKEN."
        ),
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="With --http: the address to listen on.")
    ] = "127.0.0.1",
    wait: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", help="How long a call waits for a person before it says so."),
    ] = 20,
    notify: Annotated[
        str | None, typer.Option(metavar="URL", help="Post JSON here when a call needs a person.")
    ] = None,
) -> None:
    """Offer tools to MCP clients, behind a policy.

    It speaks over standard input and output, unless --http is given.
    """
    if not (target or mcp_config):
        raise typer.BadParameter("name a gate, as in app.py:gate, or give --mcp-config FILE")
    with needs_extra("mcp", "surefoot serve"):
        import anyio

        from surefoot.gateway import transports
    from surefoot.external.gate import call_options

    where = transports.Wire() if http is None else transports.Tokens(scope)
    with redirect_stdout(sys.stderr):
        gate = _gate(target, mcp_config, policy, journal)
        conversation = str(call_options(conversation or gate.name, scope).conversation)
        gate.journal.runs(limit=1)  # A journal that cannot be read is reported now.
        _warn_of_unheard_words(gate)
        if isinstance(where, transports.Wire):
            serving = partial(transports.serve_stdio, gate, where, conversation, scope, wait)
        else:
            listener = transports.listen(host, http or 0)
            name, port = f"[{host}]" if ":" in host else host, listener.getsockname()[1]
            output.note(f"Listening at http://{name}:{port}{transports.PATH}")
            serving = partial(transports.serve_http, gate, listener, where, conversation, wait)
        output.note(
            f"Conversation {conversation}. To see what waits: {report.command(gate.journal, 'runs', '--waiting')}"
        )
        # The SDK is written on anyio, which under asyncio.run works out at each step which loop it is on.
        anyio.run(_until_signal, gate, serving, notify)


def _gate(target: str | None, mcp_config: str | None, policy: str | None, journal: str | None) -> "Gate[Any]":
    from surefoot.core.arguments import digest
    from surefoot.external.gate import Gate
    from surefoot.mcp import servers_from
    from surefoot.policy.policy import Policy
    from surefoot.runtime.host import options_of

    rules = Policy.load(os.path.expanduser(policy)) if policy else None
    servers = servers_from(mcp_config) if mcp_config else []
    if target is None:
        # Gateways that share a journal take up each other's calls if they share a name, so each file gets its own.
        name = f"gateway-{digest(str(Path(str(mcp_config)).expanduser().resolve()))[:8]}"
        return Gate(name=name, tools=servers, policy=rules, journal=journal)
    gate = load_any(target, "gate")
    if not isinstance(gate, Gate):
        raise SurefootError(f"{target} runs a loop of its own; serve takes a Gate, as in Gate(tools=[...])")
    own = options_of(gate)
    return gate.replace(
        tools=[*own["tools"], *servers], policy=rules or own["policy"], journal=journal or gate.journal
    )


def _warn_of_unheard_words(gate: "Gate[Any]") -> None:
    from surefoot.policy.provenance import TASK
    from surefoot.runtime.host import spec_of

    for name, rules in spec_of(gate).policy.rules.actions.items():
        places = [f"args.{path}.seen_in" for path, argument in rules.args.items() if TASK in argument.seen_in]
        places += [place for place, expression in rules.expressions() if expression.calls_said]
        for place in dict.fromkeys(places):
            why = "needs the user's words, and a gateway never hears the user, so it finds none"
            output.note(("warning: ", "yellow"), f"actions.{name}.{place} {why}")


async def _until_signal(
    gate: "Gate[Any]", serving: Callable[[asyncio.Event], Coroutine[Any, Any, None]], notify: str | None
) -> None:
    from surefoot.notify import Notifier, watching

    stop = asyncio.Event()
    async with watching(Notifier(notify), gate.journal):
        with on_signals(stop.set):
            await serving(stop)
