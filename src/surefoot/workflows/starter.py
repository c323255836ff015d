"""The file that `surefoot advise` offers: one small job, written for the rung that it advised."""

from pathlib import Path

from surefoot.errors import SurefootError
from surefoot.workflows.advice import RUNGS, Advice

TASK = "Where is order A-1002?"

_HEAD = '''\
"""Answers a customer, as {rung}. Change it to fit your job.

Run it with python, or give it a task with `surefoot run`.
"""

import os

from surefoot import {names}
{more}
MODEL = os.environ.get("SUREFOOT_MODEL", "local")  # Or "anthropic:NAME", "openai:NAME", "ollama:NAME".
'''
_VERIFIER = '''
@guard("output")
def verify(run, answer: str):
    """{purpose}"""
    if len(answer) > 1000:
        return Reject("Keep it under 1,000 characters.")
'''
_CHECK = "Your check goes here. An answer that it rejects goes back to the model."
_BUILD = "Write this first: as it stands it passes any short answer, right or wrong."
_LOOKUP = '''
@tool
def lookup_order(order_id: str) -> str:
    """Find out where an order is."""
    return {"A-1002": "A-1002 is at the depot, due on Friday."}.get(order_id, "There is no such order.")
'''
_ACTION = '''
@action
def send_reply(text: str) -> None:
    """Send the customer a reply."""
    with open("outbox.txt", "a", encoding="utf-8") as outbox:
        print(text, file=outbox)


POLICY = Policy.parse({policy}
'''
_ASK = """'actions.send_reply.decision = "ask"')  # It cannot be undone, so a person decides."""
_ALLOW = """"actions.send_reply.max_calls_per_day = 100")  # It can be undone, so a cap will do."""
_BODIES = {
    "call": """
agent = Agent(MODEL, name="starter", instructions="Reply to the customer in one line.", guards=[verify])
""",
    "tools": """\
agent = Agent(
    MODEL,
    name="starter",
    instructions="Send the customer a reply of one line.",
    tools=[send_reply],
    guards=[verify],
    policy=POLICY,
    budget=Budget(steps=4),
)
""",
    "workflow": """\
reader = Agent(MODEL, name="reader", instructions="Look the order up, and say where it is.", tools=[lookup_order])
writer = Agent(MODEL, name="writer", instructions="Tell the customer this in one line.", guards=[verify])


@workflow(name="starter", tools=[send_reply], policy=POLICY)
async def flow(flow: Flow, task: str) -> str:
    facts = await flow.step("find", reader, task)
    reply = await flow.step("write", writer, facts)
    await flow.step("send", send_reply, text=reply)
    return reply
""",
    "agent": """\
agent = Agent(
    MODEL,
    name="starter",
    instructions="Look the order up, then send the customer a reply.",
    tools=[lookup_order, send_reply],
    guards=[verify],
    policy=POLICY,
    budget=Budget(steps=10),
)
""",
}
_MAIN = """
if __name__ == "__main__":
    result = {name}.run_sync("{task}")
    print(f"{{result.status}}: {{result.output or result.message}}")
"""
_REQUESTS = """\
    for request in result.requests:
        print(f"To allow {{request.action}} with {{request.args}}: surefoot approve {{request.id}}")
        print(f"Then: surefoot resume {{result.run_id}} {{__file__}}:{name}")
"""
_NAMES = {
    "call": "Agent, Reject, guard",
    "tools": "Agent, Budget, Policy, Reject, action, guard",
    "workflow": "Agent, Policy, Reject, action, guard, tool",
    "agent": "Agent, Budget, Policy, Reject, action, guard, tool",
}


def variable(advice: Advice) -> str:
    """What the starter calls the thing to run."""
    return "flow" if advice.rung == "workflow" else "agent"


def starter(advice: Advice) -> str:
    rung, name = advice.rung, variable(advice)
    more = "from surefoot.workflows import Flow, workflow\n" if rung == "workflow" else ""
    parts = [
        _HEAD.format(rung=RUNGS[rung][0], names=_NAMES[rung], more=more),
        _VERIFIER.format(purpose=_BUILD if advice.verifier_first else _CHECK),
    ]
    if rung in ("workflow", "agent"):
        parts.append(_LOOKUP)
    main = _MAIN.format(name=name, task=TASK)
    if rung != "call":
        parts.append(_ACTION.format(policy=_ASK if advice.approval else _ALLOW))
        main += _REQUESTS.format(name=name)
    return "\n".join([*parts, _BODIES[rung], main])


def save(text: str, path: Path) -> None:
    """Write a new file. One that exists, or a link in its place, is left as it is."""
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise SurefootError(f"{path} exists, and was left as it is; name another file") from None
    except OSError as error:
        raise SurefootError(f"{path}: cannot write it ({error.strerror}); check the path") from None
