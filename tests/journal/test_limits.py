"""Caps, totals and `once_per`, as the ledger holds them."""

import random
import threading
from dataclasses import replace
from decimal import Decimal

import pytest

from surefoot.core import events as e
from surefoot.core.reservation import Cap, Reservation, Total
from surefoot.journal.journal import Journal, store_of
from surefoot.journal.ledger import DAY
from surefoot.journal.limits import Limits
from surefoot.journal.prune import prune
from surefoot.testing import FakeClock
from tests.journal.drivers import add, begin, intend, pay, race, reservation


def kinds(rulings):
    return [ruling.kind for ruling in rulings or ()]


def finish(run, *keys):
    add(run, *(e.Settled("call", key, True) for key in keys), e.Ended("completed", "answer"))
    run.release()


def test_a_total_is_exact_for_each_value_and_counts_what_came_before_its_rule(database):
    ann, bob = begin(database, "a", scope="ann"), begin(database, "b", scope="bob")
    rule = {"total": "0.3", "per": ["order", "scope"]}
    assert pay(ann, "before", "0.1", order="A") is None
    assert pay(ann, "failed", "0.2", order="A", **rule) is None
    add(ann, e.Settled("call", "before", True), e.Settled("call", "failed", False), at=1e9)
    [ruling] = pay(ann, "over", "0.20000000000000000001", order="A", **rule)
    assert (ruling.kind, ruling.rule) == ("reject", "total") and "0.1 is used, so 0.2 is left" in ruling.text
    assert pay(ann, "rest", "0.2", order="A", **rule) is None
    assert kinds(pay(ann, "negative", -1, order="A", **rule)) == ["reject"]
    assert pay(ann, "other spelling", "0.3", order="a", **rule) is None
    assert pay(bob, "other scope", "0.3", order="A", **rule) is None
    assert kinds(pay(bob, "every scope", "0.01", order="A", total="0.6", per=["order"])) == ["reject"]
    assert kinds(pay(bob, "all", "0.01", total="0.9")) == ["reject"]
    assert kinds(pay(bob, "no order", "0.01", order=[], **rule)) == ["ask"]


def test_a_check_that_waits_for_the_database_holds_up_no_other_check(database):
    """The other may be inside the transaction that the first waits for, and then neither would end."""
    reserved = reservation(begin(database, "a"), {"amount": Decimal(5)}, cap=1)
    waiting, other_is_done, in_time = threading.Event(), threading.Event(), []

    class Blocked:
        def __getattr__(self, name):
            if threading.current_thread().name == "first" and not waiting.is_set():
                waiting.set()
                in_time.append(other_is_done.wait(20))
            return getattr(database, name)

    first = threading.Thread(target=Limits(Blocked(), reserved, 0).objections, name="first")
    first.start()
    assert waiting.wait(20)
    with database.write() as transaction:
        assert kinds(Limits(transaction, reserved, 0).objections()) == ["reject"]
    other_is_done.set()
    first.join()
    assert in_time == [True]


def test_processes_that_race_for_a_total_fill_it_exactly(url):
    code = (
        "import os; run = begin(database, str(os.getpid())); print(); input()\n"
        "print(sum(not pay(run, f'{run.name}-{n}', 1, total=25, per=['order'], order='A') for n in range(20)))"
    )
    assert sum(race(url, code, 2)) == 25


@pytest.mark.parametrize("per", [["order"], ["scope"]])
@pytest.mark.parametrize(("ruled", "verdicts"), [(True, [["reject"], []]), (False, [["ask"], ["ask"]])])
def test_a_total_outlives_erasure_and_asks_where_the_amount_was_lost(journal, database, per, ruled, verdicts):
    with FakeClock() as clock:
        first = begin(database, "a", scope="ann")
        pay(first, "1", 60, order="A", total=100 if ruled else None, per=per)
        finish(first, "1")
        prune(journal, scope="ann")
        clock.advance("400d")
        prune(journal, older_than=0)
        run = begin(database, "b", scope="ann")
        assert [kinds(pay(run, str(n), n, order="A", total=100, per=per)) for n in (41, 40)] == verdicts
        assert pay(begin(database, "c", scope="bob"), "3", 100, order="B", total=100, per=per) is None


def test_a_cap_that_is_added_after_an_erasure_asks_until_the_day_is_over(journal, database):
    with FakeClock() as clock:
        pay(first := begin(database, "a", scope="ann"), "1", 60)
        finish(first, "1")
        prune(journal, scope="ann")
        assert kinds(pay(run := begin(database, "b"), "2", 1, cap=100)) == ["ask"]
        clock.advance("25h")
        assert pay(run, "2", 100, cap=100) is None


CHANGES = [  # What an earlier call had, what this one has, `once_per`, and whether it may be a repeat.
    ({"invoice": "A"}, {"invoice": "A", "currency": "EUR"}, ["invoice", "currency"], True),
    ({"invoice": "A"}, {"invoice": "B", "currency": "EUR"}, ["invoice", "currency"], False),
    ({"invoice": "A", "memo": "x"}, {"invoice": "A", "currency": "EUR"}, ["invoice", "currency"], True),
    ({"invoice": "A", "n": 1}, {"invoice_id": "A", "n": 2}, ["invoice_id"], True),
    ({"invoice": "A", "n": 1}, {"invoice_id": "B", "n": 1}, ["invoice_id"], False),
    ({"invoice": "A"}, {"bill": {"id": "A"}}, ["bill.id"], True),
    ({"bill": {"id": "A"}}, {"bill": {"number": "A"}}, ["bill.number"], True),
    ({"invoice": "A"}, {"invoices": ["B", "A"]}, ["invoices"], True),
    ({"invoice": "A"}, {"invoice_id": "A", "currency": "EUR"}, ["invoice_id", "currency"], True),
    ({"to": "ann", "n": 1}, {"to": "ann", "n": 1, "reference": "R"}, ["reference"], True),
    ({"to": "ann", "n": 1}, {"to": "ann", "n": 2, "reference": "R"}, ["reference"], False),
    (
        {"invoice": "A", "currency": "USD"},
        {"invoice": "A", "currency": "EUR"},
        ["invoice", "currency"],
        False,
    ),
    ({"to": "ann", "items": []}, {"to": "ann", "items": [{"id": 1}]}, ["to", "items.id"], False),
    ({"to": "ann", "bill": None}, {"to": "ann", "bill": {"id": 1}}, ["to", "bill.id"], False),
]


def test_once_per_remembers_actions_from_before_their_arguments_changed(database):
    run = begin(database, "a")
    for number, (before, after, paths, repeats) in enumerate(CHANGES):
        assert intend(run, f"{number}a", Reservation(f"pay{number}", None, before)) is None
        said = intend(run, f"{number}b", Reservation(f"pay{number}", None, after, once_per=[paths]))
        assert kinds(said) == ["ask"] * repeats, (before, after)


def test_a_renamed_amount_or_key_is_not_a_fresh_start(journal, database):
    run, ledger = begin(database, "a"), store_of(journal).ledger
    assert ledger.absent("pay", ["amount"]) == []
    intend(run, "1", Reservation("pay", None, {"sum": 60, "order": "A"}))
    assert ledger.absent("pay", ["amount", "order"]) == ["amount"]
    assert kinds(pay(run, "2", 41, cap=100, order="A")) == ["ask"]
    assert kinds(pay(run, "2", 1, total=100, per=["order"], order="A")) == ["ask"]
    assert pay(run, "2", 40, cap=100, total=100, per=["order"], order="B") is None
    assert kinds(pay(run, "3", 61, total=100, per=["order_id"], order_id="B")) == ["ask"]
    assert pay(run, "3", 60, total=100, per=["order_id"], order_id="B") is None


def test_two_policies_reserve_once_and_both_bind(journal, database):
    run = begin(database, "a")
    one = reservation(run, {"amount": 6, "order": "A"}, cap=10)
    both = one.merged(one).merged(reservation(run, {}, once_per=["order"], total=50))
    assert intend(run, "1", both) is None
    assert kinds(intend(run, "2", both)) == ["reject", "ask"]
    full = store_of(journal).ledger.left(both, 0)
    assert [(type(each.of), each.used, each.left) for each in full] == [(Cap, 6, 4), (Total, 6, 44)]


def test_an_action_that_was_never_sent_holds_nothing(database):
    run = begin(database, "a")
    assert pay(run, "1", 10, cap=10, once_per=["amount"]) is None
    add(run, e.Unsent("call", "1", first=False))
    assert kinds(pay(run, "2", 1, cap=10)) == ["reject"]
    add(run, e.Unsent("call", "1", first=True))
    assert pay(run, "1", 10, cap=10, once_per=["amount"]) is None


@pytest.mark.parametrize("seed", range(4))
def test_a_running_sum_always_equals_the_sum_of_its_entries(seed):
    """With rules that come and go, failures, and a clock that jumps both ways."""
    chance, journal = random.Random(seed), Journal(":memory:")
    runs = [begin(journal._database, scope, scope=scope) for scope in "ab"]
    paid, now = {}, 1e9  # By key: the run, the amount, and when it was settled.
    for step in range(300):
        now += chance.choice([0, 1, 30, DAY - 20, DAY / 7, DAY / 7, -DAY / 9, DAY, 3 * DAY, -2 * DAY])
        if (waiting := [key for key, entry in paid.items() if entry[2] is None]) and chance.random() < 0.45:
            run, amount, _ = paid.pop(key := chance.choice(waiting))
            add(run, e.Settled("call", key, done := chance.random() < 0.7), at=now)
            paid |= {key: (run, amount, now)} if done else {}
            continue
        run, amount, per_scope = (
            chance.choice(runs),
            Decimal(chance.randrange(999)) / 100,
            chance.random() < 0.5,
        )
        mine = [entry for entry in paid.values() if entry[0] is run or not per_scope]
        today = [amount for _, amount, at in mine if at is None or at > now - DAY]
        caps = [
            Cap("sum", Decimal(10**6), "amount", per_scope),
            Cap("calls", Decimal(10**6), None, per_scope),
        ]
        totals = [Total("total", "amount", Decimal(10**6), ["scope"] * per_scope)]
        ruled = Reservation("pay", run.scope, {"amount": amount}, caps, (), totals)
        used = [each.used for each in store_of(journal).ledger.left(ruled, now)]
        assert used == [sum(today), len(today), sum(entry[1] for entry in mine)]
        for room, fits in ((0, True), (Decimal("-0.01"), False)):
            tight = replace(ruled, caps=[Cap("sum", sum(today) + amount + room, "amount", per_scope)])
            assert (store_of(journal).ledger.objections(tight, now) == []) == fits
        unruled = Reservation("pay", run.scope, ruled.arguments)
        assert intend(run, str(step), chance.choice([ruled, ruled, unruled]), at=now) is None
        paid[str(step)] = run, amount, None


def test_a_conversations_actions_are_found_by_their_marks_even_after_pruning(journal, database):
    ledger = store_of(journal).ledger

    def act(name, scope, conversation, *keys):
        run = begin(database, name, scope=scope, conversation=conversation)
        for at, key in enumerate(keys):
            intend(run, key, reservation(run, {}), at=1e9 + at, fingerprint="whole", asked=f"asked {key}")
        return run

    finish(act("old", "ann", "chat", "1"), "1")
    prune(journal, scope="ann")
    add(act("new", "ann", "chat", "2", "3"), e.Settled("call", "2", False))
    act("theirs", "bob", "chat", "4"), act("other", "ann", "mail", "5")
    found = [
        (each.key, each.run_id, each.begun, each.state) for each in ledger.matching("ann", "chat", ["whole"])
    ]
    assert found == [("1", None, 1e9, "done"), ("3", "new", 1e9 + 1, "open")]
    assert [each.key for each in ledger.matching("ann", "chat", ["asked 1", "asked 2", ""])] == ["1"]
    assert [each.key for each in ledger.open_in("ann", "chat")] == ["3"]
