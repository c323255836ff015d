"""Checks the names in a policy against an agent's tools, so that a typo is an error before any run."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from surefoot.errors import did_you_mean
from surefoot.policy.expressions import is_look_up, keywords, text_literal
from surefoot.policy.file import ActionRules, PolicyFile
from surefoot.policy.provenance import TASK
from surefoot.policy.schemas import UNKNOWN, Schema, Shape, field_paths, schemas_at
from surefoot.tools.tool import Tool

Tools = Mapping[str, Tool]

_DONE = {"type": "array", "items": {"properties": {"name": {"type": "string"}, "args": {}, "result": {}}}}
_GIVEN_SHAPES = {
    "scope": Shape.of({"type": "string"}),
    "now": Shape.of({"type": "string"}),
    "done": Shape.of(_DONE),
}


class OtherActions(NamedTuple):
    """The actions of an agent's sub-agents and handoffs. A policy that spans the conversation may list them."""

    actions: Tools
    complete: bool = True  # False while some are not known, as a server's are before it is connected.


NO_OTHERS = OtherActions({})


class _Unknown(Exception):
    """An expression names something that is not there."""


def tool_named(name: str, tools: Tools) -> Tool | None:
    """The tool that a look-up calls. A Python name has no hyphen, so `get_order` also finds `get-order`."""
    alike = [tool for known, tool in tools.items() if known.replace("-", "_") == name]
    return tools.get(name) or (alike[0] if len(alike) == 1 else None)


def result_schema(tool: Tool) -> Schema:
    # A server's tool has a schema of its own, and no type.
    declared: Schema | None = getattr(tool.signature, "result_schema", None)
    return tool.signature.returns.json_schema(mode="serialization") if declared is None else declared


def mistakes(rules: PolicyFile, tools: Tools, elsewhere: OtherActions) -> Iterator[str]:
    """A message for each name in the policy that the tools do not have."""
    known = {**elsewhere.actions, **tools}
    actions = [name for name, tool in known.items() if tool.kind == "action"]
    for name, action in rules.actions.items():
        if name in actions:
            yield from _in_arguments(f"actions.{name}", action, known[name].signature.schema, tools)
            yield from _in_expressions(f"actions.{name}", action, known[name].signature.schema, tools)
        elif elsewhere.complete or name in known:
            kind = f"is a {known[name].kind}, not an action" if name in known else "is not one of the actions"
            yield f"actions.{name} {kind}{did_you_mean(name, actions)}"


def _in_arguments(place: str, action: ActionRules, schema: Schema, tools: Tools) -> Iterator[str]:
    per = [
        path for rules in action.args.values() if rules.total for path in rules.total.per if path != "scope"
    ]
    for path in (*action.once_per, *action.args, *per):
        if not (found := schemas_at(schema, path)):
            hint = did_you_mean(path, field_paths(schema))
            if path.endswith(".total") and schemas_at(schema, path.removesuffix(".total")):
                hint = '; to cap a sum, give total an expression in quotes, as in total = { max = "500" }'
            yield f"{place} has no argument {path!r}{hint}"
        elif all(leaf.get("type") == "object" for leaf in found):
            fields = [field for field in field_paths(schema) if field.startswith(f"{path}.")]
            yield f"{place}: {path!r} is an object; name its fields{did_you_mean('', fields)}"
    for path, rules in action.args.items():
        for source in rules.seen_in:
            if problem := _bad_source(source, tools):
                yield f"{place}.args.{path}.seen_in: {problem}"


def _bad_source(source: str, tools: Tools) -> str | None:
    name, _, field = source.partition(".")
    sources = [name for name, tool in tools.items() if tool.kind in ("read", "action")]
    if source == TASK:
        return None
    if name not in sources:
        if name in tools:
            return f"{name} is an agent, and what a model says is no evidence"
        return f"there is no tool {name!r}{did_you_mean(name, [TASK, *sources])}"
    paths = field_paths(tools[name].signature.returns.json_schema(mode="serialization"))
    if field and not any(f".{path}".endswith(f".{field}") or path.endswith("*") for path in paths):
        return f"the result of {name} has no field {field!r}{did_you_mean(field, paths)}"
    return None


def _in_expressions(place: str, action: ActionRules, schema: Schema, tools: Tools) -> Iterator[str]:
    names = _GIVEN_SHAPES | {"args": Shape.of({"properties": {}} | schema)}
    for where, expression in action.expressions():
        shape = UNKNOWN
        try:
            shape = _shape(expression.tree, names, tools)
        except _Unknown as error:
            yield f"{place}.{where}: {error}"
        if where.startswith("let."):
            names[where.removeprefix("let.")] = shape


def _shape(node: Any, names: Mapping[str, Shape], tools: Tools) -> Shape:
    """What `node` can be, as far as the tools' schemas say. Raises _Unknown at a field that cannot be there."""

    def shape_of(child: Any) -> Shape:
        return _shape(child, names, tools)

    match node:
        case ast.Name(id=name):
            return names[name]
        case ast.Attribute(value=record, attr=name):
            return _field(shape_of(record), record, name)
        case ast.Subscript(value=container, slice=key):
            shape = shape_of(container)
            shape_of(key)
            if (literal := text_literal(key)) is not None and not shape.is_list:
                return _field(shape, container, literal)
            return shape if isinstance(key, ast.Slice) else shape.element()
        case ast.Call(func=ast.Name(id=name)) if is_look_up(node):
            for _, value in keywords(node):
                shape_of(value)
            return Shape.of(result_schema(_looked_up(name, [key for key, _ in keywords(node)], tools)))
        case ast.Call(func=function):
            children = [*node.args, *(keyword.value for keyword in node.keywords)]
            children += [function.value] if isinstance(function, ast.Attribute) else []
        case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
            names = dict(names)
            for loop in node.generators:
                names[loop.target.id] = shape_of(loop.iter).element()  # type: ignore[attr-defined]
                for test in loop.ifs:
                    shape_of(test)
            if not isinstance(node, ast.DictComp):
                element = shape_of(node.elt)
                return Shape(({"type": "array", "items": {"anyOf": element.options}},), element.root)
            children = [node.key, node.value]
        case _:
            children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    for child in children:
        shape_of(child)
    return UNKNOWN


def _field(shape: Shape, record: ast.expr, name: str) -> Shape:
    if (found := shape.field(name)) is not None:
        return found
    whose = ast.unparse(record)
    if shape.is_list:
        raise _Unknown(f"{whose} is a list, and has no field {name!r}; write [x.{name} for x in {whose}]")
    missing = f"there is no argument {name!r}" if whose == "args" else f"{whose} has no field {name!r}"
    raise _Unknown(f"{missing}{did_you_mean(name, shape.fields)}")


def _looked_up(name: str, given: list[str], tools: Tools) -> Tool:
    if (tool := tool_named(name, tools)) is None:
        reads = [known.replace("-", "_") for known, tool in tools.items() if tool.kind == "read"]
        raise _Unknown(f"there is no tool {name!r} to look up{did_you_mean(name, reads)}")
    if tool.kind != "read":
        what = "an action" if tool.kind == "action" else "an agent"
        raise _Unknown(
            f"{name} is {what}, and a rule may look up only a read; use a @tool that changes nothing"
        )
    takes = Shape.of({"properties": {}} | tool.signature.schema)
    for key in given:
        if takes.field(key) is None:
            raise _Unknown(f"{name} has no argument {key!r}{did_you_mean(key, takes.fields)}")
    for key in tool.signature.schema.get("required", ()):
        if key not in given:
            raise _Unknown(f"{name} needs the argument {key!r}; add {key}=...")
    return tool
