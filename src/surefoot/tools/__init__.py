"""Tools: what a model may call. The ready ones are loaded on first use, so that start-up stays quick."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surefoot.tools.calculator import calculate
    from surefoot.tools.documents import document_search
    from surefoot.tools.notes import note_tools
    from surefoot.tools.workspace import workspace_tools

__all__ = ["calculate", "document_search", "note_tools", "workspace_tools"]

_HOMES = {
    "calculate": "calculator",
    "document_search": "documents",
    "note_tools": "notes",
    "workspace_tools": "workspace",
}

if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
