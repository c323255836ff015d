"""Finds a policy's dotted paths in a JSON schema."""

from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]
_DEEPEST = 6  # For listing fields, since a schema may refer to itself.


def _shapes(node: Any, root: Schema, seen: frozenset[str] = frozenset()) -> Iterator[Schema]:
    """What a value, or each element of it, can be: references, unions and lists are looked through."""
    if node is True:
        yield {}
    if not isinstance(node, dict) or node.get("type") == "null":
        return
    if (reference := node.get("$ref")) is not None:
        if reference not in seen:
            target: Any = root
            for key in reference.split("/")[1:]:
                target = target.get(key, {})
            yield from _shapes(target, root, seen | {reference})
        return
    inner = [option for key in ("anyOf", "oneOf", "allOf", "prefixItems") for option in node.get(key, ())]
    if node.get("type") == "array" and not inner:
        inner = [node.get("items", {})]
    if not inner or "properties" in node:
        yield node
    for option in inner:
        yield from _shapes(option, root, seen)


def _free_form(shape: Schema) -> Any:
    """The schema of the values, if `shape` may be an object with keys of any name."""
    if shape.get("type", "object") != "object" or "enum" in shape or "const" in shape:
        return False
    return shape.get("additionalProperties", "properties" not in shape)


def schemas_at(root: Schema, path: str) -> list[Schema]:
    """What the values at `path` can be. Empty if there can be none."""
    shapes = list(_shapes(root, root))
    for key in path.split("."):
        children = [shape.get("properties", {}).get(key, _free_form(shape)) for shape in shapes]
        shapes = [shape for child in children for shape in _shapes(child, root)]
    return shapes


def field_paths(root: Schema) -> list[str]:
    """The dotted paths that a schema declares. "*" stands for keys of any name."""

    def below(node: Any, prefix: str, depth: int) -> Iterator[str]:
        for shape in _shapes(node, root):
            if _free_form(shape) is not False or (depth == _DEEPEST and "properties" in shape):
                yield prefix + "*"
            for key, child in shape.get("properties", {}).items() if depth < _DEEPEST else ():
                yield prefix + key
                yield from below(child, f"{prefix}{key}.", depth + 1)

    return list(dict.fromkeys(below(root, "", 0)))
