"""Functions as people really write them become tools."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from functools import partial
from sqlite3 import Connection
from typing import TYPE_CHECKING

import pytest

from surefoot import Agent, Context, SurefootError, tool
from surefoot.testing import ScriptedModel, call

if TYPE_CHECKING:
    from decimal import Decimal


def result_of(made, **arguments):
    model = ScriptedModel([call(made.name, **arguments), "Done."])
    assert Agent(model, tools=[made], journal=":memory:").run_sync("Go", scope="ada").output == "Done."
    return model.prompts[-1].messages[-1]


def test_hints_may_name_a_local_class_and_deps_that_only_a_type_checker_knows():
    @dataclass
    class Parcel:
        kilos: int

    @tool
    def weigh(run: Context[Decimal], parcel: Parcel) -> str:
        return f"{run.scope} {parcel.kilos}"

    assert result_of(weigh, parcel={"kilos": 3}).text == "ada 3"


def test_an_argument_whose_type_is_unknown_is_refused():
    def pay(amount: Decimal) -> None: ...

    with pytest.raises(SurefootError, match="tool pay: name 'Decimal' is not defined"):
        tool(pay)


def test_the_context_may_be_optional():
    @tool
    def whose(ctx: Context[None] | None = None) -> str:
        return ctx.scope

    assert result_of(whose).text == "ada"


def test_what_a_partial_filled_in_is_out_of_the_models_reach():
    def orders(state: str, customer: str, books: Connection) -> str:
        return f"{customer} {state}"

    mine = tool(partial(orders, customer="ada", books=None))
    assert list(mine.spec.parameters["properties"]) == ["state"]
    assert result_of(mine, state="open").text == "ada open"
    assert result_of(mine, state="open", customer="bob").is_error


def test_a_read_that_awaits_something_cancelled_has_only_failed():
    @tool
    async def fetch() -> None:
        (shared := asyncio.get_running_loop().create_future()).cancel()
        await shared

    assert result_of(fetch).text == "fetch failed: CancelledError"


@pytest.mark.parametrize("option", ["tools", "perceive", "guards", "handoffs"])
def test_one_thing_in_place_of_a_list_gets_one_line(option):
    with pytest.raises(SurefootError, match=f"{option} takes a list"):
        Agent("local", **{option: print})
