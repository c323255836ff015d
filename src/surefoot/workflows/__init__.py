"""Workflows: steps fixed in code, on the same journal, budget and policy as an agent."""

from surefoot.runtime.flow import Flow, StepFailed
from surefoot.workflows.workflow import Workflow, workflow

__all__ = ["Flow", "StepFailed", "Workflow", "workflow"]
