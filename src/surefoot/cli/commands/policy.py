"""`policy check`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from surefoot.cli import loading, output
from surefoot.cli.options import JsonOption

if TYPE_CHECKING:
    from surefoot.runtime.runnable import Resumable
    from surefoot.tools.tool import Tool


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Check a policy file, and read what it allows.", no_args_is_help=True)
    group.command()(check)
    app.add_typer(group, name="policy")


def check(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The policy.")],
    agent: Annotated[
        str | None,
        typer.Argument(
            metavar="AGENT", help="As app.py:agent, the agent whose tools to check its names against."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Validate a policy, and say in plain words what each action may do."""
    import asyncio

    from surefoot.policy import summary
    from surefoot.policy.policy import Policy
    from surefoot.runtime.host import spec_of

    policy = Policy.load(file)
    rules, names = policy.rules, list(policy.rules.actions)
    if agent:
        loaded = loading.load_any(agent, policy=policy)
        tools = asyncio.run(_checked_tools(loaded))
        names += [tool.name for tool in tools if tool.kind == "action" and tool.name not in names]
        if spec_of(loaded).kind == "call":  # A gate's span is the conversation, whatever the file says.
            rules = rules.model_copy(update={"span": "conversation"})
    overall = list(summary.overall(rules))
    actions = {name: summary.of_action(rules, name) for name in names}
    if as_json:
        return output.print_json({"policy": overall, "actions": actions, "names_checked": bool(agent)})
    for sentence in overall:
        output.line(sentence)
    for name, sentences in actions.items():
        output.line()
        output.line((name, "bold"))
        for sentence in sentences:
            output.line(f"  {sentence}")
    output.line()
    unchecked = (
        "" if agent else " To check its tools, arguments and fields too, add the agent, as app.py:agent."
    )
    output.line((f"{file} is valid.", "green"), unchecked)


async def _checked_tools(agent: "Resumable[Any, Any]") -> "list[Tool]":
    """The agent's tools, with those of its servers. Raises if its policy names anything that they lack."""
    from surefoot.external.gate import connected

    async with connected(agent) as toolbox:
        return list(toolbox.tools.values())
