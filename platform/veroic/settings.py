"""Typed settings that refuse unknown keys, and the reader of their YAML files."""

import difflib
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from veroic.errors import VeroicError
from veroic.storage import read_bytes


class Settings(BaseModel):
    """Base of every configuration section."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key).lower(), cls.model_fields, n=1)
                fix = f"did you mean {close[0]!r}?" if close else f"use {list(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}: {fix}")
        return values

    @classmethod
    def parse(cls, values: Any, *, origin: str) -> Self:
        """Validate `values`. The error names `origin` and each faulty key, and echoes no value."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = (
                ": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"])))
                for fault in error.errors()
            )
            message = "; ".join(faults).replace("Value error, ", "")
            raise VeroicError(f"{origin}: {message}") from None


def read_yaml(uri: str) -> Any:
    """The document in a YAML or JSON file. An error gives the place but not the text there."""
    try:
        return yaml.safe_load(read_bytes(uri))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise VeroicError(f"{uri}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise VeroicError(f"{uri}: not valid YAML ({error}); save it as UTF-8") from None
