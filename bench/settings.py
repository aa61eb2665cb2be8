"""The base of every table in a rig file."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from .errors import RigFileError


class Settings(BaseModel):
    """A frozen table that refuses unknown keys, NaN and infinity. Each key's name ends in its unit."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_slips(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key, value in table.items():
            if key not in fields:
                raise ValueError(f"unknown key {key!r}{did_you_mean(key, fields)}")
            if isinstance(value, bool) and fields[key].annotation in (int, float):
                raise ValueError(f"{key} must be a number, not {str(value).lower()}")
        return table


Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Vector3 = tuple[float, float, float]

S = TypeVar("S", bound=BaseModel)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of an error message: the closest known name, or else all of them."""
    names = sorted(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    return f"; did you mean {close[0]!r}?" if close else f"; known: {', '.join(names) or 'none'}"


def parse_table(model: type[S], table: Any, where: str) -> S:
    """Validate the table at the dotted key `where`, or raise a `RigFileError` that names each bad key."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(str(part) for part in (where, *problem["loc"]) if part != "")
            message = problem["msg"].removeprefix("Value error, ")
            if (
                problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1
            ):  # a model not built on Settings
                slip = str(problem["loc"][0])
                problems.append(f"{where}: unknown key {slip!r}{did_you_mean(slip, model.model_fields)}")
                continue
            given = "" if isinstance(problem["input"], dict) else f" (given: {problem['input']!r})"
            problems.append(f"{key}: {message}{given}" if key else f"{message}{given}")
        raise RigFileError("\n".join(problems)) from None
