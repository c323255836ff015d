"""A small bank, and short ways to build agents over it."""

from decimal import Decimal

from surefoot import Agent, Context, Policy, action
from surefoot.models import ToolResult
from surefoot.testing import ScriptedModel

ALLOWED = "[actions.pay]"


class Bank:
    """It pays whatever it is asked to, as often as it is asked."""

    def __init__(self):
        self.payments, self.keys = [], []

    def take(self, ctx, to, amount):
        self.payments.append((to, amount))
        self.keys.append(ctx.key)
        return f"paid {to}"

    def action(self, **options):
        @action(**options)
        def pay(ctx: Context, to: str, amount: Decimal = Decimal(10)) -> str:
            """Pay someone."""
            return self.take(ctx, to, amount)

        return pay


def scripted(script, *tools, policy=None, **options):
    """An agent on a scripted model, which is kept as `.model`."""
    model = script if isinstance(script, ScriptedModel) else ScriptedModel(script)
    agent = Agent(model, tools=tools, policy=Policy.parse(policy) if policy else None, **options)
    agent.model = model
    return agent


def results(agent):
    """The tool results in the last prompt that the agent's model saw."""
    return [message for message in agent.model.prompts[-1].messages if isinstance(message, ToolResult)]


def seen(agent):
    """All the text that the agent's model was ever sent."""
    return "\n".join(message.text for prompt in agent.model.prompts for message in prompt.messages)


def outcome(result):
    return result.status, result.reason


def stored(agent):
    """Every row of events in the agent's journal, as text."""
    return "\n".join(body for (body,) in agent.journal._database.rows("SELECT body FROM events"))


class Crash(BaseException):
    """Ends a run as the death of its process would, with nothing more journaled."""


def assert_valid(messages):
    """Each call has one result, straight after it, and no id is used twice."""
    waiting, ids = [], []
    for message in messages:
        if isinstance(message, ToolResult):
            assert waiting and message.call_id == waiting.pop(0)
        else:
            assert not waiting
            waiting = [made.id for made in getattr(message, "calls", ())]
            ids += waiting
    assert not waiting and all(ids) and len(set(ids)) == len(ids)
