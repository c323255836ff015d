"""Reads a TOML config into a pydantic model. A message names the key, and never quotes a value, which may be secret."""

import os
import re
import tomllib
from collections.abc import Collection
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from surefoot.errors import SurefootError, did_you_mean
from surefoot.text import one_line, read_text

OneOrMany = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
AnyCase = BeforeValidator(lambda given: given.strip().lower() if isinstance(given, str) else given)


class Table(BaseModel):
    """One table of the file. A key that it does not know is an error."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(cls._unknown_key(key[:40]))
        return table

    @classmethod
    def _unknown_key(cls, key: str) -> str:
        return f"has no key {key!r}{did_you_mean(key, cls.model_fields)}"


TableT = TypeVar("TableT", bound=Table)


def read_config(
    path: str | os.PathLike[str], model: type[TableT], *, limit: int, skip: Collection[str] = ()
) -> TableT:
    """`limit` is in bytes. The top-level keys in `skip` are passed over."""
    try:
        table = tomllib.loads(read_text(Path(path), limit=limit), parse_float=Decimal)
        return model.model_validate({key: value for key, value in table.items() if key not in skip})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(part for part in first["loc"] if isinstance(part, str)) or "the file"
        what = "is missing; add it" if first["type"] == "missing" else first["msg"]
        what = re.sub("^(Value error,|Input|Dictionary) ", "", what)
        raise SurefootError(f"{path}: {one_line(f'{place} {what}')}") from None
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise SurefootError(f"{path}: not valid TOML: {one_line(str(error), 120)}") from None
