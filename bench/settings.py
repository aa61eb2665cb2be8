"""The base of every table in a rig file."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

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


def _beside_rig_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / str(path).replace("\\", "/")).absolute()


Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Vector3 = tuple[float, float, float]
# A path relative to the rig file, with either kind of slash. Its key ends in `_file`.
RigPath = Annotated[Path, AfterValidator(_beside_rig_file)]

S = TypeVar("S", bound=BaseModel)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of an error message: the closest known name, or else all of them."""
    names = sorted(known)
    close = difflib.get_close_matches(name, names, n=1)
    return f"; did you mean {close[0]!r}?" if close else f"; known: {', '.join(names) or 'none'}"


def parse_table(model: type[S], table: Any, where: str, folder: Path = Path()) -> S:
    """Validate the table at the dotted key `where`, or raise a `RigFileError` that names each bad key."""
    try:
        return model.model_validate(table, context={"folder": folder})
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(str(part) for part in (where, *problem["loc"]) if part != "")
            message = problem["msg"].removeprefix("Value error, ")
            given = "" if isinstance(problem["input"], dict) else f" (given: {problem['input']!r})"
            problems.append(f"{key}: {message}{given}" if key else f"{message}{given}")
        raise RigFileError("\n".join(problems)) from None
