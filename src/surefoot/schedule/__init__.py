"""Run an agent again and again, once for each slot of a timetable."""

from surefoot.schedule.cycles import Schedule, Skipped

__all__ = ["Schedule", "Skipped"]
