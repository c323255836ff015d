"""Plan and execute: book a meeting, and plan again when a room turns out to be taken.

surefoot run examples/replanning.py:flow "Book Atlas for Monday, or else any room that day"
"""

import os
from typing import Literal

from surefoot import Agent, Policy, ToolError, action, tool
from surefoot.workflows import plan_and_execute

MODEL = os.environ.get("SUREFOOT_MODEL", "local")
Day = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
ROOMS = ["Atlas", "Borealis"]
TAKEN = {("Atlas", "Monday")}  # Stands in for a calendar service.


@tool
def free_rooms(day: Day) -> list[str]:
    """The rooms that are free on a day."""
    return [room for room in ROOMS if (room, day) not in TAKEN]


@action
def book(room: str, day: Day) -> str:
    """Book a room for a day."""
    if room not in free_rooms(day):
        raise ToolError(f"{room} is not free on {day}.")
    TAKEN.add((room, day))
    return f"Booked {room} for {day}."


planner = Agent(MODEL, name="planner", instructions="Plan for a clerk who can list free rooms and book them.")
clerk = Agent(
    MODEL, name="clerk", tools=[free_rooms, book], policy=Policy.parse("actions.book.max_calls_per_day = 10")
)

flow = plan_and_execute(planner, clerk, name="booking")
