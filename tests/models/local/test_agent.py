"""The tiny weights behind a real agent, with nothing scripted."""

import pytest

from surefoot import Agent, tool

CITIES = ["Berlin", "Madrid", "Tokyo", "Nairobi", "Lima", "Oslo", "Toronto", "New Delhi"]


@pytest.mark.parametrize("city", CITIES)
async def test_asked_for_the_weather_it_calls_the_tool_with_the_right_city_and_finishes(city):
    asked = []

    @tool
    def get_weather(city: str) -> str:
        """The weather in a city."""
        asked.append(city)
        return "rain"

    agent = Agent("local:tiny", tools=[get_weather], journal=":memory:")
    result = await agent.run(f"What is the weather in {city}?")
    assert (asked, result.status, result.usage.steps) == ([city], "completed", 2)
    assert len(result.output) < 200  # It ended its sentence, and did not run on to the grammar's limit.
