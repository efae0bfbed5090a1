"""A frame before it gets its number."""

from collections.abc import Mapping
from dataclasses import dataclass, field

# The frames that the websocket for all sessions carries.
OVERVIEW_PREFIXES = ("turn_", "plan_", "goal_")


@dataclass(frozen=True, slots=True)
class Frame:
    type: str
    data: Mapping[str, object] = field(default_factory=dict)
