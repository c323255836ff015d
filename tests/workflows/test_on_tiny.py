"""Patterns on the embedded model's tiny weights, with nothing scripted."""

from typing import Literal

import pytest

from surefoot import Agent
from surefoot.workflows import parallel, route, workflow
from tests.models.local.conftest import one_thread  # noqa: F401


def desk(name):
    @workflow(name=name)
    async def answer(flow, task) -> str:
        return name

    return answer


@pytest.mark.parametrize(
    ("task", "chosen"),
    [("I have a billing question.", "billing"), ("I have a shipping question.", "shipping")],
)
async def test_it_routes(task, chosen):
    result = await route(Agent("local:tiny"), [desk("billing"), desk("shipping")]).run(task)
    assert (result.output, result.usage.steps) == (chosen, 1)


async def test_it_fills_parallel_sections():
    city = Agent(
        "local:tiny", name="city", instructions="Name the city.", output_type=Literal["Lima", "Oslo"]
    )
    day = Agent(
        "local:tiny", name="day", instructions="Name the day.", output_type=Literal["Monday", "Friday"]
    )
    result = await parallel(city, day).run("I fly to Oslo on Friday.")
    assert result.output == {"city": "Oslo", "day": "Friday"}
