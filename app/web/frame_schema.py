"""Every kind of frame as listeners get it, for the OpenAPI document."""

from datetime import datetime
from typing import Annotated, Any, Literal, Union

from pydantic import Field, RootModel, create_model

import app.supervisor.record.views  # noqa: F401 - it declares two kinds of frame
from app.core.frames import FRAME_KINDS, Frame


def _envelope(kind: type[Frame]) -> Any:
    numbered: dict[str, Any] = {"seq": int, "type": Literal[kind.type], "data": kind}
    placed: dict[str, Any] = {"session_id": str, "turn_id": str | None, "at": datetime}
    return create_model(f"{kind.__name__}Frame", __doc__=kind.__doc__, **numbered, **placed)


_ANY: Any = Annotated[Union[tuple(map(_envelope, FRAME_KINDS.values()))], Field(discriminator="type")]  # noqa: UP007


class AnyFrame(RootModel[_ANY]):
    """One event of a session. The websockets send the same objects, one a message."""
