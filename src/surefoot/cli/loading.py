"""Finds the agent or workflow named by `app.py:agent` or `package.module:agent`."""

import importlib
import importlib.util
import re
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from surefoot.errors import SurefootError, did_you_mean
from surefoot.secrets import describe

if TYPE_CHECKING:
    from surefoot.runtime.runnable import Resumable, Runnable

_NAME = r"[^\W\d]\w*"


def names_agent(text: str) -> bool:
    """Whether an argument is meant as an agent rather than as a task."""
    source, name = _parts(text)
    if source.endswith(".py"):
        return not re.search(r"\s", source) or (len(source) < 256 and Path(source).is_file())
    return bool(name and re.fullmatch(rf"{_NAME}(\.{_NAME})*", source))


def load(target: str, **overrides: Any) -> "Runnable[Any, Any]":
    """`load_any`, for a command that gives out tasks."""
    from surefoot.runtime.runnable import Runnable

    if not isinstance(found := load_any(target, **overrides), Runnable):
        raise SurefootError(
            f"{target} is a Gate, which takes calls and no tasks; name an Agent or a workflow"
        )
    return found


def load_any(target: str, usual_name: str = "agent", **overrides: Any) -> "Resumable[Any, Any]":
    """Import `target`, and replace those of its options that are not None, such as `journal` or `model`.

    The part after the colon may be left out if the module has one agent or gate, or one called `usual_name`.
    """
    from surefoot.runtime.host import options_of
    from surefoot.runtime.runnable import Resumable, Runnable

    source, name = _parts(target)
    members = vars(_imported(source))
    runnables = [key for key, value in members.items() if isinstance(value, Resumable)]
    if not runnables and name not in members:
        raise SurefootError(f"{source} has no agent or workflow; define one at its top level")
    if not name:
        if usual_name == "agent":  # A gate beside a module's one agent does not make it ambiguous.
            runnables = [key for key in runnables if isinstance(members[key], Runnable)] or runnables
        if usual_name not in runnables and len(runnables) != 1:
            raise SurefootError(f"{source}: name its agent, as in {source}:NAME{did_you_mean('', runnables)}")
        name = usual_name if usual_name in runnables else runnables[0]
    if name not in members:
        raise SurefootError(f"{source} has no agent or workflow {name!r}{did_you_mean(name, runnables)}")
    found = members[name]
    if not isinstance(found, Resumable):
        kind, hint = type(found).__name__, did_you_mean("", runnables)
        raise SurefootError(f"{target} is a {kind}; name an Agent or a workflow{hint}")
    given = {option: value for option, value in overrides.items() if value is not None}
    if "model" in given and "model" not in options_of(found):
        raise SurefootError(
            f"{target} is a workflow, and its agents name their own models; leave out --model"
        )
    return found.replace(**given) if given else found


def _parts(target: str) -> tuple[str, str]:
    match = re.fullmatch(rf"(.+):({_NAME})", target)
    return (match[1], match[2]) if match else (target, "")


def _imported(source: str) -> ModuleType:
    try:
        with redirect_stdout(sys.stderr):  # What a module prints must not spoil --json.
            if source.endswith(".py"):
                return _from_file(source)
            _search_first(Path.cwd())
            return importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise SurefootError(_explained(source, error)) from None


def _from_file(source: str) -> ModuleType:
    path = Path(source).expanduser().resolve()
    if not path.is_file():
        near = did_you_mean(path.name, (other.name for other in path.parent.glob("*.py")))
        raise SurefootError(f"{source}: no such file; check the path{near}")
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    _search_first(root)
    parts = path.relative_to(root).with_suffix("").parts
    if len(parts) > 1:  # Within a package, so that its relative imports work.
        _search_first(path.parent, after=True)
        return importlib.import_module(".".join(parts).removesuffix(".__init__"))
    name = path.stem
    while loaded := sys.modules.get(name):  # A file called email.py must not displace the standard module.
        if getattr(loaded, "__file__", None) == str(path):
            return loaded
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _search_first(folder: Path, *, after: bool = False) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(len(sys.path) if after else 0, str(folder))


def _explained(source: str, error: BaseException) -> str:
    """One line, with the place in the user's code that a traceback would have shown."""
    ours = (str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<")
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not f.filename.startswith(ours) or f.filename.endswith(source)]
    place = f"{Path(theirs[-1].filename).name}, line {theirs[-1].lineno}: " if theirs else ""
    match error:
        case SurefootError():
            return f"{place}{error}"
        case SyntaxError():
            why = f"{Path(error.filename or source).name}, line {error.lineno}: {error.msg}; fix that line"
        case ModuleNotFoundError() if not theirs:
            why = f"there is no module {error.name!r} here; write app.py:agent or package.module:agent"
        case ModuleNotFoundError():
            why = f"{place}there is no module {error.name!r}; install it where Surefoot is installed"
        case SystemExit():
            why = f'{place}it exits when imported; put that code under `if __name__ == "__main__":`'
        case _:
            why = f"{place}{describe(error)}; fix that line"
    return f"cannot import {source}: {why}"
