"""The `surefoot` command. It parses, prints and prompts; the library does the work."""

from surefoot.cli.app import main

__all__ = ["main"]
