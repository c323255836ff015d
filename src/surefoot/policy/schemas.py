"""Finds a policy's dotted paths in a JSON schema."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from surefoot.refs import resolve_ref

Schema = dict[str, Any]
_DEEPEST = 6  # For listing fields, since a schema may refer to itself.


def _alternatives(
    node: Any, root: Schema, seen: frozenset[str] = frozenset(), lists: bool = False
) -> Iterator[Schema]:
    """What a value can be, through references and unions. A list stands for its elements, unless `lists`."""
    if node is True:
        yield {}
    if not isinstance(node, dict) or node.get("type") == "null":
        return
    if (reference := node.get("$ref")) is not None:
        if reference not in seen:
            yield from _alternatives(resolve_ref(root, reference) or {}, root, seen | {reference}, lists)
        return
    if lists and node.get("type") == "array":
        yield node
        return
    inner = [option for key in ("anyOf", "oneOf", "allOf", "prefixItems") for option in node.get(key, ())]
    if node.get("type") == "array" and not inner:
        inner = [node.get("items", {})]
    if not inner or "properties" in node:
        yield node
    for option in inner:
        yield from _alternatives(option, root, seen, lists)


def _free_form(shape: Schema) -> Any:
    """The schema of the values, if `shape` may be an object with keys of any name."""
    kinds = shape.get("type", "object")
    if "object" not in (kinds if isinstance(kinds, list) else [kinds]) or "enum" in shape or "const" in shape:
        return False
    return shape.get("additionalProperties", "properties" not in shape)


def schemas_at(root: Schema, path: str) -> list[Schema]:
    """What the values at `path` can be. Empty if there can be none."""
    shapes = list(_alternatives(root, root))
    for key in path.split("."):
        children = [shape.get("properties", {}).get(key, _free_form(shape)) for shape in shapes]
        shapes = [shape for child in children for shape in _alternatives(child, root)]
    return shapes


def field_paths(root: Schema) -> list[str]:
    """The dotted paths that a schema declares. "*" stands for keys of any name."""

    def below(node: Any, prefix: str, depth: int) -> Iterator[str]:
        for shape in _alternatives(node, root):
            if _free_form(shape) is not False or (depth == _DEEPEST and "properties" in shape):
                yield prefix + "*"
            for key, child in shape.get("properties", {}).items() if depth < _DEEPEST else ():
                yield prefix + key
                yield from below(child, f"{prefix}{key}.", depth + 1)

    return list(dict.fromkeys(below(root, "", 0)))


@dataclass(frozen=True, slots=True)
class Shape:
    """What a value in an expression can be. An empty schema among the options means anything."""

    options: tuple[Schema, ...]
    root: Schema

    @classmethod
    def of(cls, root: Schema) -> "Shape":
        return cls((), root)._among([root])

    def _among(self, nodes: list[Any]) -> "Shape":
        options = (shape for node in nodes for shape in _alternatives(node, self.root, lists=True))
        return Shape(tuple(options) or ({},), self.root)

    @property
    def fields(self) -> list[str]:
        return [name for option in self.options for name in option.get("properties", ())]

    @property
    def is_list(self) -> bool:
        return all(option.get("type") == "array" for option in self.options)

    def field(self, name: str) -> "Shape | None":
        """None if the value cannot have this field."""
        found = [option.get("properties", {}).get(name, _free_form(option)) for option in self.options]
        return self._among(found) if any(child is not False for child in found) else None

    def element(self) -> "Shape":
        """What an index or a loop gives. Only a list's schema says."""
        if not self.is_list:
            return UNKNOWN
        return self._among([i for o in self.options for i in (*o.get("prefixItems", ()), o.get("items", {}))])


UNKNOWN = Shape(({},), {})
