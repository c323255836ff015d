"""Typed values on their way to the journal and back.

Pydantic's dump of a value is not what was given: it renames fields, leaves some out, masks secrets, forgets
which were unset, and is validated a second time when it is read. So the journal keeps what was given. A later
process validates that again, and `pinned` then puts back whatever came out differently, such as a generated id.
If validation now refuses what it once took, such as a date that is no longer in the future, `rebuilt` does without it.
"""

import ast
import copy
import dataclasses
import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    FutureDate,
    FutureDatetime,
    RootModel,
    Secret,
    SecretBytes,
    SecretStr,
    TypeAdapter,
)
from pydantic.fields import FieldInfo
from pydantic_core import to_json, to_jsonable_python

from surefoot.attachment import Attachment
from surefoot.core.events import Exact
from surefoot.text import well_formed
from surefoot.tools.rendering import PLACEHOLDER

_SECRETS = (Secret, SecretStr, SecretBytes)
_SEQUENCES = (list, tuple, deque)
_SETS = (set, frozenset)
_EXPIRING: dict[Any, type] = {FutureDate: date, FutureDatetime: datetime}
_ABSENT: Any = object()


class _Field(NamedTuple):
    """One field of a model or a dataclass."""

    key: str  # As the schema spells it.
    name: str
    value: Any
    annotation: Any = Any
    is_set: bool = True
    has_factory: bool = False
    excluded: bool = False
    renamed: bool = False  # A dump has it under another key.
    path: tuple[str | int, ...] = ()  # Where validation looks for it, if that is deeper than `key`.


def _fields(value: Any) -> Iterator[_Field]:
    if isinstance(value, BaseModel):
        declared, by_alias = type(value).model_fields, value.model_config.get("validate_by_alias", True)
        for name, info in declared.items():
            yield _declared(value, name, info, name in value.model_fields_set, by_alias)
        yield from (_Field(key, key, extra) for key, extra in (value.model_extra or {}).items())
        return
    infos: dict[str, FieldInfo] = getattr(value, "__pydantic_fields__", {})
    for field in dataclasses.fields(value):
        if isinstance(given := infos.get(field.name, field.default), FieldInfo):
            yield _declared(value, field.name, given, True, True)
        else:
            generates = field.default_factory is not dataclasses.MISSING
            yield _Field(
                field.name, field.name, getattr(value, field.name, None), field.type, field.init, generates
            )


def _declared(owner: Any, name: str, info: FieldInfo, is_set: bool, by_alias: bool) -> _Field:
    alias = info.validation_alias if by_alias else None
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    key = next((choice for choice in choices if isinstance(choice, str)), name)
    path = tuple(choices[0].path) if isinstance(choices[0], AliasPath) else ()
    excluded = bool(info.exclude or getattr(info, "exclude_if", None))
    renamed = (info.serialization_alias or name) != key
    generates = info.default_factory is not None
    return _Field(
        key, name, getattr(owner, name, None), info.annotation, is_set, generates, excluded, renamed, path
    )


def _has_fields(value: Any) -> bool:
    return isinstance(value, BaseModel) or (dataclasses.is_dataclass(value) and not isinstance(value, type))


@dataclasses.dataclass
class Flattener:
    """Turns models and dataclasses into dicts, field for field, under the keys that validation takes."""

    unset: bool = True  # Include the fields that were left to their defaults. Without, it is input again.
    excluded: bool = True
    secrets: bool = True  # Give their values, and not asterisks.
    # What it has met so far.
    met_secret: bool = False
    dump_differs: bool = False
    classes: set[type] = dataclasses.field(default_factory=set)
    attachments: list[Attachment] = dataclasses.field(default_factory=list)  # Each left a placeholder.

    def plain(self, value: Any) -> Any:
        """Numbers, dates and the like stay as they are."""
        if value is None or type(value) in (str, int, bool, float, Decimal) or isinstance(value, Enum):
            return value
        if isinstance(value, RootModel):
            self.classes.add(type(value))
            return self.plain(value.root)
        if isinstance(value, _SECRETS):
            self.met_secret = self.dump_differs = True
            return self.plain(value.get_secret_value()) if self.secrets else str(value)
        if _has_fields(value):
            self.classes.add(type(value))
            fields = list(_fields(value))
            self.dump_differs |= any(field.excluded or field.renamed for field in fields)
            flat: dict[str, Any] = {}
            for field in fields:
                if (self.unset or field.is_set) and (self.excluded or not field.excluded):
                    _put(flat, (not self.unset and field.path) or (field.key,), self.plain(field.value))
            return flat
        if isinstance(value, Mapping):
            return {_sound(key): self.plain(child) for key, child in value.items()}
        if isinstance(value, _SEQUENCES + _SETS):
            children = [self.plain(child) for child in value]
            return sorted(children, key=repr) if isinstance(value, _SETS) else children
        if isinstance(value, Attachment):
            self.attachments.append(value)
            return PLACEHOLDER
        if hasattr(value, "tolist"):  # One of numpy's values.
            return self.plain(value.tolist())
        try:
            to_jsonable_python(value)
        except ValueError:  # A type of the user's own, or bytes that are no text.
            has_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])
            return str(value) if has_text else self.plain(getattr(value, "__dict__", repr(value)))
        return value

    def json(self, value: Any) -> Any:
        return to_jsonable_python(self.plain(value))


def _put(container: Any, path: tuple[str | int, ...], value: Any) -> Any:
    """`container` with `value` at `path`. Where it is None, a dict or a list is made."""
    key, rest = path[0], path[1:]
    if isinstance(key, int):
        container = container or []
        container += [None] * (max(key + 1, -key) - len(container))
    else:
        container = {} if container is None else container
        container.setdefault(key, None)
    container[key] = _put(container[key], rest, value) if rest else value
    return container


def _sound(key: Any) -> Any:
    """Pydantic cannot write a key that is one of numpy's values, or that holds half a surrogate pair."""
    if isinstance(key, str):
        return key if key.isascii() else well_formed(key)
    return key.tolist() if hasattr(key, "tolist") else key


def as_json(value: Any) -> Any:
    return Flattener().json(value)


def _json_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Each key, under the text that JSON makes of it."""
    return dict(zip(as_json(dict.fromkeys(mapping)), mapping, strict=False))


def _like(sequence: Any, items: Iterable[Any]) -> Any:
    """`items` in a sequence of the same kind."""
    if isinstance(sequence, deque):
        return deque(items, sequence.maxlen)
    return getattr(sequence, "_make", type(sequence))(items)  # A named tuple has _make.


def listed(value: Any) -> Any:
    """Pydantic makes an iterator of an `Iterable`, and its first reader would use that up. This makes a list."""
    if isinstance(value, Iterator):
        return [listed(item) for item in value]
    if _has_fields(value):
        for field in _fields(value):
            if (part := listed(field.value)) is not field.value:
                object.__setattr__(value, field.name, part)
    elif isinstance(value, dict):
        for key, child in value.items():
            value[key] = listed(child)
    elif isinstance(value, _SEQUENCES):
        return _like(value, map(listed, value))
    return value


def without_generated(plain: Any, first: Any, second: Any, given: Any) -> Any:
    """`plain` less what was generated. `first` and `second` are two validations of `given`.

    A field counts as generated if a factory filled it, or if the two differ in it.
    """
    if isinstance(first, RootModel) and isinstance(second, RootModel):
        return without_generated(plain, first.root, second.root, given)
    if _has_fields(first) and type(first) is type(second) and isinstance(plain, dict):
        kept, others = dict(plain), {field.key: field.value for field in _fields(second)}
        for field in _fields(first):
            part = (
                given.get(field.key, given.get(field.name, _ABSENT)) if isinstance(given, dict) else _ABSENT
            )
            left_out = not field.is_set if isinstance(first, BaseModel) else part is _ABSENT
            if field.has_factory and left_out:
                kept.pop(field.key, None)
            elif field.key in kept:
                kept[field.key] = without_generated(kept[field.key], field.value, others.get(field.key), part)
        return kept
    if all(isinstance(each, dict) for each in (plain, first, second)) and first.keys() == plain.keys():
        parts = given if isinstance(given, dict) else {}
        parts = {key: parts[text] for text, key in _json_keys(first).items() if text in parts}
        return {
            key: without_generated(plain[key], first[key], second.get(key), parts.get(key, _ABSENT))
            for key in plain
        }
    if _same_length(plain, first, second):
        items = given if _same_length(given, first) else [_ABSENT] * len(first)
        return list(map(without_generated, plain, first, second, items))
    if as_json(first) == as_json(second):
        return plain
    return None if given is _ABSENT else given


def pinned(value: Any, recorded: Any, annotation: Any = Any) -> Any:
    """`value`, with each part that differs from `recorded` put back. `recorded` is an earlier `as_json`."""
    if as_json(value) == recorded:
        return value
    if _has_fields(value):
        parts = {"root": recorded} if isinstance(value, RootModel) else recorded
        if isinstance(parts, dict):
            value = copy.copy(value)
            for field in _fields(value):
                if field.key in parts:
                    part = pinned(field.value, parts[field.key], field.annotation)
                    if part is not field.value:  # Past any validator, and without marking the field as set.
                        object.__setattr__(value, field.name, part)
            return value
    if isinstance(value, dict) and isinstance(recorded, dict):
        if (keys := _json_keys(value)).keys() == recorded.keys():
            value = copy.copy(value)
            for text, key in keys.items():
                value[key] = pinned(value[key], recorded[text])
    elif _same_length(value, recorded):
        value = _like(value, map(pinned, value, recorded))
    if as_json(value) == recorded:
        return value
    # As `Any`, the JSON itself would come back, with dicts in place of models and lists in place of sets.
    is_container = isinstance(value, (*_SEQUENCES, *_SETS, dict))
    kinds = [] if is_container or value is None else [type(value)]
    if annotation is not Any or not is_container or _is_json(value):
        kinds.append(annotation)
    for kind in kinds:
        with suppress(ValueError):
            return rebuilt(kind, recorded)
    return value


def _is_json(value: Any) -> bool:
    return bool(as_json(value) == value)


def rebuilt(annotation: Any, recorded: Any, given: Any = _ABSENT) -> Any:
    """The value whose `as_json` was `recorded`, made without its validators. Raises ValueError.

    It is only for a value that has been validated before. `given` tells which of its fields were set.
    """
    with suppress(Exception):  # The type may have no schema, or have changed since.
        if as_json(value := _constructed(annotation, recorded, given)) == recorded:
            return value
    raise ValueError("it does not have that type")


def _constructed(kind: Any, recorded: Any, given: Any) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _constructed(inner[0], recorded, given)
    if origin in (Union, UnionType):
        for member in inner:
            with suppress(ValueError):
                return rebuilt(member, recorded, given)
    if isinstance(kind, type) and (issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind)):
        return _instance(kind, recorded, given)
    if origin is dict:
        keys = TypeAdapter(dict[inner[0], None]).validate_json(to_json(dict.fromkeys(recorded)))  # type: ignore[valid-type]
        parts = given if isinstance(given, dict) else {}
        return {
            key: _constructed(inner[1], recorded[text], parts.get(text, _ABSENT))
            for key, text in zip(keys, recorded, strict=True)
        }
    if origin in (list, deque, *_SETS) or (origin is tuple and inner[-1] is ...):
        items = given if _same_length(given, recorded) else [_ABSENT] * len(recorded)
        return origin(_constructed(inner[0], *pair) for pair in zip(recorded, items, strict=True))
    if kind is bytes and recorded.startswith(("b'", 'b"')):  # Bytes that are no text are kept as their repr.
        return ast.literal_eval(recorded)
    return TypeAdapter(_EXPIRING.get(kind, kind)).validate_json(to_json(recorded))


def _instance(kind: Any, recorded: Any, given: Any) -> Any:
    if issubclass(kind, RootModel):
        return kind.model_construct(_constructed(kind.model_fields["root"].annotation, recorded, given))
    is_model = issubclass(kind, BaseModel)
    value = kind.model_construct() if is_model else object.__new__(kind)
    hints = {} if is_model else get_type_hints(kind)
    parts, rest = given if isinstance(given, dict) else recorded, dict(recorded)
    for field in list(_fields(value)):
        annotation = hints.get(field.name, field.annotation)
        part = _constructed(annotation, rest.pop(field.key), parts.get(field.key, _ABSENT))
        object.__setattr__(value, field.name, part)
        if is_model and {field.key, *field.path[:1]} & parts.keys():
            value.model_fields_set.add(field.name)
    if rest:
        value.model_extra.update(rest)
    return value


def edited(given: Any, shown: Any, regenerated: Any, edit: Any) -> Any:
    """An approver's `edit` of what they were `shown`, in which each part that they left alone is as `given`.

    So a default that they only sent back stays unset, unless it would be `regenerated` as another value.
    """
    if (
        all(isinstance(each, dict) for each in (given, shown, regenerated, edit))
        and given.keys() <= shown.keys()
    ):
        return {
            key: edited(given.get(key, value), shown.get(key), regenerated.get(key), value)
            for key, value in edit.items()
            if key in given or not value == shown.get(key, _ABSENT) == regenerated.get(key, _ABSENT)
        }
    if _same_length(given, shown, regenerated, edit):
        return list(map(edited, given, shown, regenerated, edit))
    return given if edit == shown == regenerated else edit


def _same_length(*values: Any) -> bool:
    return all(isinstance(value, _SEQUENCES) for value in values) and len({*map(len, values)}) == 1


def exact_for(
    adapter: TypeAdapter[Any], value: Any, text: str, given: Any = _ABSENT, *, excluded: bool = True
) -> Exact | None:
    """What `read_back` needs beside `text`, the dump of `value`. None if the dump is enough.

    `given` is what a model wrote. A value that code made has none, and its secrets stay out of the journal.
    """
    whole = Flattener(excluded=excluded, secrets=given is not _ABSENT)
    only_set = dataclasses.replace(whole, unset=False)
    exact = Exact(only_set.json(value) if given is _ABSENT else given, whole.json(value))
    for candidate in (None, exact):
        with suppress(Exception):  # A validator may raise anything.
            back = read_back(adapter, text, candidate) if candidate else adapter.validate_json(text)
            if candidate or (
                whole.json(back) == exact.validated and only_set.json(back) == only_set.json(value)
            ):
                return candidate
    return None


def read_back(adapter: TypeAdapter[Any], text: str, exact: Exact | None) -> Any:
    """The value whose dump is `text`. Raises what validation raises, if its type has changed since."""
    annotation = adapter._type
    try:
        if exact is None:
            return adapter.validate_json(text)
        return pinned(adapter.validate_json(to_json(exact.given)), exact.validated, annotation)
    except Exception:  # A validator may raise anything.
        with suppress(ValueError):
            if exact is None:
                return rebuilt(annotation, json.loads(text))
            return rebuilt(annotation, exact.validated, exact.given)
        raise
