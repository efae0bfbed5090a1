"""`.autopilot.toml`: the options that a project gives its sessions."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError

from app.core.failures import Invalid
from app.core.options import OPTIONS, PROJECT_FILE
from app.core.text import clean, clip
from app.project.files import MAX_BYTES, decoded
from app.settings import Table, causes_of

Line = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=16_384, pattern=r"^[^\x00]*$")
]
Lines = Annotated[
    tuple[Line, ...], Field(max_length=100), BeforeValidator(lambda it: [it] if isinstance(it, str) else it)
]


class ProjectFile(Table):
    checks: Lines = ()
    guards: Lines = ()
    protect: Lines = ()
    waive: Lines = ()
    max_rounds: int = Field(3, ge=1, strict=True)
    plan_approval: Literal["auto", "human"] = "auto"
    setup: Lines = ()
    copy_: Lines = Field((), alias="copy")  # a bare "copy" would hide a method of pydantic's


KEYS = tuple(field.alias or name for name, field in ProjectFile.model_fields.items())
_NOT_FOR_PROJECTS = {*OPTIONS, "net"} - {*KEYS}


def read_project_file(folder: Path) -> dict[str, Any] | None:
    """The options that it sets. None without a file. Raises Invalid."""
    path = folder / PROJECT_FILE
    if not os.path.lexists(path):
        return None
    try:
        # A link could lead to a secret, which an error would then quote.
        if not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
            raise ValueError("it must be a file inside the project")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
        given = tomllib.loads(decoded(path.read_bytes()))
        if key := next((each for each in given if each in _NOT_FOR_PROJECTS), None):
            raise ValueError(f"a project cannot set {key!r}, only {', '.join(KEYS)}. Pass it as an option")
        return ProjectFile.model_validate(given).model_dump(by_alias=True, exclude_unset=True)
    except ValidationError as error:
        cause = causes_of(error)
    except UnicodeError:
        cause = "it is not UTF-8. Save it as UTF-8"
    except (ValueError, OSError, RecursionError) as error:
        cause = str(error)
    raise Invalid(f"The project's {PROJECT_FILE} cannot be used: {clip(clean(cause), 1000)}", "workspace")
