"""A cycle of the yield agent is taken further by `surefoot yield`, and not by `surefoot resume`."""

import re

from surefoot.errors import SurefootError
from surefoot.journal.journal import Journal, store_of


def yield_command(journal: Journal, run_id: str) -> str | None:
    """The command that the cycle noted for itself. None for any other run. It needs no onchain extra."""
    try:
        run = journal.run(run_id)
    except SurefootError:  # It never reached the journal.
        return None
    if run.agent != "yield" or not (scope := re.fullmatch(r"(\w+):0x\w{40}(:simulated)?", run.scope or "")):
        return None
    live = "" if scope[1] == "sandbox" or scope[2] else " --live"
    guess = f"surefoot yield {'exit' if run.task == 'Exit.' else 'run'}{live}"  # 0.1.0 noted none.
    return store_of(journal).notes.read(f"yield:{run.scope}").get("command", guess)
