"""A state machine that mixes crashes, answers, stops and concurrent runs, and holds each state to the promise.

A crash here is a journal that refuses every write from some point on, which loses just what a kill would.
"""

import asyncio
from collections import Counter
from contextlib import contextmanager, suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from surefoot import (
    Agent,
    Approve,
    Context,
    Done,
    Failed,
    Journal,
    Policy,
    Reject,
    Resend,
    SurefootError,
    action,
)
from surefoot.testing import FakeClock, ScriptedModel, call

KINDS = ("checked", "idempotent", "plain")
ASK, MAX, CAP = 40, 80, 200
RULES = f"args.amount = {{ ask_above = {ASK}, max = {MAX}, max_per_day = {CAP} }}"
payments = st.lists(
    st.tuples(st.sampled_from(KINDS), st.sampled_from([10, 40, 70, 90])), min_size=1, max_size=3
)


class Promise(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.journal, self.clock = Journal(":memory:"), FakeClock()
        self.plans, self.effects, self.faults = {}, [], []
        self.approved, self.frozen, self.writes_left = set(), {}, None
        write = self.journal._database.write

        @contextmanager
        def mortal(**options):
            with write(**options) as transaction:
                yield transaction
                if self.writes_left is not None:
                    self.writes_left -= 1
                    if self.writes_left < 0:
                        raise SurefootError("the process died")

        self.journal._database.write = mortal
        policy = Policy.parse("\n".join(f"[actions.{kind}]\n{RULES}" for kind in KINDS))
        self.agent = Agent(
            ScriptedModel(self.reply), tools=map(self.pay, KINDS), policy=policy, journal=self.journal
        )

    def reply(self, prompt):
        run = prompt.messages[0].text
        calls = [
            call(kind, to=f"{run}.{n}", amount=amount) for n, (kind, amount) in enumerate(self.plans[run])
        ]
        return calls if len(prompt.messages) == 1 else "Done."

    def landed(self, key):
        return any(effect["key"] == key for effect in self.effects)

    def pay(self, kind):
        @action(name=kind, idempotent=kind == "idempotent")
        async def pay(ctx: Context, to: str, amount: int) -> None:
            await asyncio.sleep(0)
            fault = self.faults.pop() if self.faults else None
            if fault != "before" and not (kind == "idempotent" and self.landed(ctx.key)):
                self.effects.append(
                    {"kind": kind, "run": ctx.run_id, "to": to, "amount": amount, "key": ctx.key}
                )
            if fault:
                raise ConnectionError

        if kind == "checked":
            pay.check(lambda ctx: Done() if self.landed(ctx.key) else Resend())
        return pay

    def drive(self, runs):
        async def one(run):
            with suppress(SurefootError):  # It died, or was busy.
                await self.agent.run(run, run_id=run)

        async def together():
            await asyncio.gather(*map(one, runs))

        with self.clock:
            asyncio.run(together())

    @rule(plans=st.lists(payments, min_size=1, max_size=2))
    def plan(self, plans):
        for plan in plans:
            self.plans[f"run{len(self.plans)}"] = plan

    @precondition(lambda self: self.plans)
    @rule(
        data=st.data(),
        dies=st.none() | st.integers(0, 25),
        faults=st.lists(st.sampled_from([None, "before", "after"])),
    )
    def run_together(self, data, dies, faults):
        self.writes_left, self.faults = dies, faults
        self.drive(data.draw(st.lists(st.sampled_from(list(self.plans)), min_size=1, max_size=4)))
        self.writes_left, self.faults = None, []

    @rule(allow=st.booleans())
    def answer(self, allow):
        for request in self.journal.requests():
            if request.reason == "unknown_outcome":
                found = any(effect["to"] == request.args["to"] for effect in self.effects)
                self.journal.answer(request.id, Done() if found else Failed())
            else:
                self.journal.answer(request.id, Approve() if allow else Reject())
                self.approved |= {request.args["to"]} if allow else set()

    @precondition(lambda self: self.plans)
    @rule(data=st.data())
    def stop(self, data):
        run = data.draw(st.sampled_from(list(self.plans)))
        with suppress(SurefootError):  # It has not begun.
            self.journal.stop(run)
            self.frozen.setdefault(run, self.effects_of(run))

    def effects_of(self, run):
        return [effect["key"] for effect in self.effects if effect["run"] == run]

    @invariant()
    def nothing_happens_twice_or_against_the_rules(self):
        assert set(Counter(effect["to"] for effect in self.effects).values()) <= {1}
        for effect in self.effects:
            assert effect["amount"] <= ASK or (effect["amount"] <= MAX and effect["to"] in self.approved)
        for kind in KINDS:
            assert sum(effect["amount"] for effect in self.effects if effect["kind"] == kind) <= CAP
        assert all(self.effects_of(run) == before for run, before in self.frozen.items())

    def teardown(self):
        """Left in peace, every run ends, and its journal lists just what happened."""
        self.writes_left, self.faults = None, []
        for _ in range(8):
            self.drive(self.plans)
            if not self.journal.requests():
                break
            self.answer(allow=True)
        self.nothing_happens_twice_or_against_the_rules()
        for run in self.plans:
            result = self.journal.result(run)
            assert result.reason in ("answer", "operator")
            assert [deed.key for deed in result.actions] == self.effects_of(run)


TestPromise = Promise.TestCase
TestPromise.settings = settings(
    max_examples=25, stateful_step_count=15, deadline=None, derandomize=True, database=None
)
