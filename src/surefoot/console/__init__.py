"""A local web page over a journal: its runs, each one's timeline, and what is waiting for a person."""

from surefoot.errors import needs_extra

with needs_extra("console", "The console"):
    from surefoot.console.server import Console

__all__ = ["Console"]
