"""Fails if the public API, the command line or a file format has lost something since the last release.

The surface is written out as a Python stub, under its public names, so that moving code between private
modules changes nothing. Griffe compares that with the stub that the release left in `released-api.txt`.
With `--release`, the file is replaced.
"""

import dataclasses
import dis
import inspect
import re
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from inspect import Parameter
from pathlib import Path
from textwrap import indent
from typing import Any, get_args, get_overloads

import griffe
import typer
from pydantic import BaseModel

from surefoot.builder import Feature
from surefoot.cli.app import application
from surefoot.console.config import ConsoleConfig
from surefoot.console.signin import SignIn
from surefoot.evals import Case
from surefoot.gateway import transports
from surefoot.journal.feed import EventType
from surefoot.mcp import config as mcp_config
from surefoot.models.providers import PROVIDERS
from surefoot.onchain.config import Config as YieldConfig
from surefoot.policy.expressions import GIVEN
from surefoot.policy.file import PolicyFile
from surefoot.policy.functions import FUNCTIONS, METHODS

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / ".ci/released-api.txt"
FILES = {
    "policy_file": PolicyFile,
    "case_file": Case,
    "console_config": ConsoleConfig,
    "yield_config": YieldConfig,
}
MODULES = [
    "surefoot",
    "surefoot.adapters.langchain",
    "surefoot.adapters.openai_agents",
    "surefoot.adapters.pydantic_ai",
    "surefoot.builder",
    "surefoot.console",
    "surefoot.evals",
    "surefoot.guards",
    "surefoot.mcp",
    "surefoot.models",
    "surefoot.models.local",
    "surefoot.notify",
    "surefoot.onchain",
    "surefoot.review",
    "surefoot.schedule",
    "surefoot.temporal",
    "surefoot.testing",
    "surefoot.tools",
    "surefoot.types",
    "surefoot.workflows",
]
# Classes that the library works with too. Only these of their members are public.
ONLY = {
    "surefoot.Policy": ["__init__", "load", "parse"],
    "surefoot.builder.Builder": ["__init__", "run", "run_sync"],
    "surefoot.console.Console": ["__init__", "close", "serve", "url"],
    "surefoot.console.Person": ["__init__", "name", "read_only", "roles", "scopes"],
    "surefoot.evals.Case": ["name", "tags"],  # Its constructor takes the keys of a case file.
    "surefoot.models.Model": ["cost", "max_output", "name", "prepare", "reply", "window"],
    "surefoot.onchain.Call": ["__init__", "data", "moves", "of", "to", "value"],
    "surefoot.onchain.Node": ["__init__", "read", "request"],
    "surefoot.onchain.RemoteSigner": ["__init__", "address"],
    "surefoot.types.AttachmentRef": ["digest", "media_type", "name", "size"],
    "surefoot.types.Call": ["args", "is_action", "name", "ok", "result", "text"],
    "surefoot.types.Guard": ["__call__", "name"],
    "surefoot.types.Proposal": ["args", "is_action", "name"],
    "surefoot.types.Tool": ["__call__", "check", "description", "name"],
}
# Members that are private in every class: a codec's cache, and the clock that times an action.
PRIVATE = {"wire", "uptime"}
# Only the library makes these, so their constructors are private.
HANDED_OUT = (
    "surefoot.types.",
    "surefoot.review.",
    "surefoot.evals.Report",
    "surefoot.evals.Score",
    "surefoot.evals.Trial",
    "surefoot.Outcome",
    "surefoot.RunView",
    "surefoot.workflows.Flow",
    "surefoot.workflows.StepFailed",
)
PROTOCOLS = {"__init__", "__call__", "__enter__", "__aenter__", "__aiter__"}


def surface() -> str:
    """A module is a class here, and a command is a function whose keywords are its flags."""
    blocks = [block(name.replace(".", "_"), list(exports(name))) for name in MODULES]
    blocks += [block(kind, [f"{identifier(name)}: ..." for name in names]) for kind, names in words().items()]
    blocks += [block(kind, list(keys(table))) for kind, table in FILES.items()]
    blocks.append(block("commands", sorted(commands("surefoot", typer.main.get_command(application())))))
    return "\n\n".join(blocks).replace("=Ellipsis", "=...") + "\n"


def words() -> dict[str, Iterable[str]]:
    """The names that users write outside Python, by kind. The routes under the console's /api are private."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    sign_in = SignIn(ConsoleConfig.model_construct(url="", issuer="", client_id=""))
    return {
        "event_types": get_args(EventType),
        "extras": sorted(project["optional-dependencies"].keys() - {"dev"}),
        "environment_variables": sorted(set(re.findall(r'"(SUREFOOT_\w+)"', source))),
        "model_prefixes": sorted(PROVIDERS),
        "policy_names": sorted([*GIVEN, *FUNCTIONS, *METHODS]),
        "feature_keys": sorted(field.name for field in dataclasses.fields(Feature)),
        "mcp_config_keys": sorted(mcp_config._SPELLINGS),
        "console_routes": sorted(route.path.removeprefix("/") for route in sign_in.routes),
        "gateway_routes_and_headers": [transports.PATH.removeprefix("/"), transports.CONVERSATION_HEADER],
    }


def keys(table: type[BaseModel]) -> Iterator[str]:
    """A file's table is a function whose keywords are its keys, so a key that becomes required is caught."""
    named = {field.alias or name: field for name, field in table.model_fields.items()}
    given = [
        optional(name).replace(default=Parameter.empty if field.is_required() else ...)
        for name, field in sorted(named.items())
    ]
    yield f"def keys{inspect.Signature(given)}: ..."
    for name, field in sorted(named.items()):
        for inner in tables_in(field.annotation):
            yield block(name, list(keys(inner)))


def tables_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from tables_in(argument)


def identifier(name: str) -> str:
    return name.replace("-", "_")


def breakages(old: str, new: str) -> list[str]:
    before, after = (griffe.visit("api", filepath=Path("api.py"), code=stub) for stub in (old, new))
    found = []
    for breakage in griffe.find_breaking_changes(before, after):
        values = (breakage.old_value, breakage.new_value)
        parameter = next((f"({v.name})" for v in values if isinstance(v, griffe.Parameter)), "")
        found.append(f"{breakage.obj.path.removeprefix('api.')}{parameter}: {breakage.kind.value}")
    return found


def block(heading: str, lines: list[str]) -> str:
    return f"class {heading}:\n" + indent("\n".join(lines or ["..."]), "    ")


def exports(module: str) -> Iterator[str]:
    for name in sorted(import_module(module).__all__):
        value = getattr(import_module(module), name)
        if inspect.isclass(value):
            base = f"({value.__base__.__name__})" if issubclass(value, Exception) else ""
            yield block(name + base, list(members(f"{module}.{name}", value)))
        else:
            yield member(name, value)


def members(path: str, cls: type) -> Iterator[str]:
    for name in sorted(attributes(cls) - PRIVATE):
        public = not name.startswith("_") or name in PROTOCOLS
        if name == "__init__" and path.startswith(HANDED_OUT):
            continue
        if public and name in ONLY.get(path, [name]):
            yield member(name, getattr(cls, name, None))


def attributes(cls: type) -> set[str]:
    """What the class and our bases of it define or declare, and what their constructors set."""
    names = set()
    for base in cls.__mro__:
        if base.__module__.startswith("surefoot"):
            names |= {*vars(base), *inspect.get_annotations(base)}
            if inspect.isfunction(base.__init__):
                steps = dis.get_instructions(base.__init__)
                names |= {step.argval for step in steps if step.opname == "STORE_ATTR"}
    return names


def member(name: str, value: Any) -> str:
    if not inspect.isfunction(value) and not inspect.ismethod(value):
        return f"{name}: ..."
    return f"{'async ' * inspect.iscoroutinefunction(value)}def {name}{signature(value)}: ..."


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """Options that hide in `**options` are spelled out, from the overloads or the TypedDict that list them."""
    found: dict[str, Parameter] = {}
    for form in (function, *get_overloads(function)):
        for each in inspect.signature(form).parameters.values():
            if each.kind is each.VAR_KEYWORD and (packed := get_args(each.annotation)):
                found = {name: optional(name) for name in packed[0].__annotations__} | found
            elif not each.name.startswith("_") and each.name != "options":
                plain = each.default is each.empty or isinstance(each.default, str | int | float | None)
                default = each.default if plain else ...
                found.setdefault(each.name, Parameter(each.name, each.kind, default=default))
    return inspect.Signature(sorted(found.values(), key=lambda each: each.kind))


def optional(name: str) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=...)


def commands(name: str, command: Any) -> Iterator[str]:
    arguments, flags = [], []
    for each in command.params:
        default = Parameter.empty if each.required else ...
        if each.param_type_name == "argument":
            arguments.append(
                Parameter(f"argument{len(arguments) + 1}", Parameter.POSITIONAL_ONLY, default=default)
            )
        else:
            spellings = [identifier(flag) for flag in (*each.opts, *each.secondary_opts)]
            flags += [optional(spellings[0]).replace(default=default), *map(optional, spellings[1:])]
    yield f"def {name}{inspect.Signature([*arguments, *flags])}: ..."
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from commands(f"{name}_{word}", subcommand)


if __name__ == "__main__":
    now = surface()
    if sys.argv[1:] == ["--release"]:
        RELEASED.write_text(now)
    elif broken := breakages(RELEASED.read_text(), now):
        sys.exit("\n".join(["These break programs that were written for the last release:", *broken]))
