"""Each pattern, on scripted models, around clerks who pay. `asked` and `paid` hear of each call and payment."""

import re
from dataclasses import dataclass

from surefoot import Agent, Context, Done, Policy, Resend, action
from surefoot.testing import ScriptedModel, call
from surefoot.workflows import chain, orchestrate, parallel, plan_and_execute, refine, route, vote


@dataclass(frozen=True)
class Expected:
    output: object
    payees: list[str]
    calls: int  # Of models.
    width: int = 1  # How many of them can be under way at once.


EXPECTED = {
    "chain": Expected("Paid bob.", ["ann", "bob"], 4),
    "route": Expected("Paid bob.", ["bob"], 3),
    "parallel": Expected({"ann": "Paid ann.", "bob": "Paid bob."}, ["ann", "bob"], 4, width=2),
    "vote": Expected("Fine.", ["ann"], 4, width=3),
    "orchestrate": Expected("All paid.", ["ann", "bob"], 6, width=2),
    "refine": Expected("Paid bob.", ["ann", "bob"], 6),
    "plan_and_execute": Expected("Paid bob.", ["ann", "bob"], 7),
}


def build(pattern, paid, *, asked=lambda call: None, landed=lambda to: False, **options):
    @action
    def pay(ctx: Context, to: str) -> None:
        paid(to)

    pay.check(lambda to: Done() if landed(to) else Resend())

    def agent(name, line, **options):
        def model(prompt):
            asked(repr((name, [message.text for message in prompt.messages[:1]], len(prompt.messages))))
            return line(prompt.messages[0].text, len(prompt.messages) == 1)

        return Agent(ScriptedModel(model), name=name, **options)

    def sayer(name, answer):
        return agent(name, lambda task, first: answer(task))

    def clerk(name, payee=None, answer=lambda to: f"Paid {to}."):
        def line(task, first):
            to = payee(task) if payee else name
            return call("pay", to=to) if first and to != "nobody" else answer(to)

        return agent(name, line, tools=[pay], policy=Policy.parse("[actions.pay]"))

    def last_word(task):
        return re.findall(r"\w+", task)[-1]

    match pattern:
        case "chain":
            return chain(clerk("ann"), lambda answer: answer == "Paid ann.", clerk("bob"), **options)
        case "route":
            return route(sayer("router", lambda _: {"value": "bob"}), [clerk("ann"), clerk("bob")], **options)
        case "parallel":
            return parallel(clerk("ann"), clerk("bob"), **options)
        case "vote":
            others = sayer("against", lambda _: "No."), sayer("for", lambda _: "Fine.")
            return vote(clerk("ann", answer=lambda to: "Fine."), *others, **options)
        case "orchestrate":
            planner = sayer("planner", lambda _: [{"worker": "clerk", "task": to} for to in ("ann", "bob")])
            writer = sayer(
                "writer", lambda task: "All paid." if task.count("Paid") == 2 else "Some are missing."
            )
            return orchestrate(planner, [clerk("clerk", last_word)], combine=writer, **options)
        case "refine":
            critic = sayer("critic", lambda task: {"feedback": "Pay bob", "passed": "Paid bob" in task})
            return refine(clerk("writer", last_word), critic, **options)
        case "plan_and_execute":
            planner = sayer(
                "planner", lambda task: ["bob"] if "Not done" in task else ["ann", "nobody", "cy"]
            )
            executor = clerk("clerk", last_word, lambda to: {"report": f"Paid {to}.", "done": to != "nobody"})
            return plan_and_execute(planner, executor, **options)
