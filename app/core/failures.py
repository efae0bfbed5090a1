"""The ways in which a step can fail, told apart by what mends them."""

from app.core.causes import Cause


class Fault(Exception):
    """Waiting cannot mend this. The message names the cause and, where there is one, the fix."""

    cause: Cause = "step_failed"


class SetupFailed(Fault):
    """A clone's setup command did not pass."""

    cause: Cause = "setup_failed"


class UnknownChoice(Fault):
    """The agent has no such model or effort. The message lists those that it has."""

    cause: Cause = "unknown_choice"


class OverResourceLimit(Fault):
    """A program took too much of the machine, and was ended."""

    cause: Cause = "limit_reached"


class ContextTooLong(Fault):
    """The request does not fit the model."""

    def __init__(self, message: str, read_tokens: int | None = None) -> None:
        super().__init__(message)
        self.read_tokens = read_tokens  # set if it was not refused, but silently cut to this
        self.sent_bytes = 0


class NoRoom(Exception):
    """What must be sent whole, which the message names, leaves a question no room for the rest."""


class ContextTooSmall(Fault):
    """No question can be made small enough for the model."""

    cause: Cause = "context_too_small"


class Outage(Exception):
    """A rate limit or a server error: the step waits and is tried again."""

    def __init__(self, reason: str, until: float | None = None, lost_s: float = 0) -> None:
        super().__init__(reason)
        self.until = until  # the stated reset, in seconds since the epoch
        self.lost_s = lost_s  # spent waiting for the reply that never came


class UsageLimit(Outage):
    """A rate limit or a quota that resets. Another agent need not wait for it."""


class Unreachable(Outage):
    """A refused connection: more often a wrong address than an outage, so it is given up on early."""


class TaskFailed(Exception):
    """Raised once a failure is on the record, so that Flower shows it too. It holds a code, and no text."""


class NotHandedBack(Fault):
    """A clone's commit has not reached the user's repository or the remote."""

    cause: Cause = "not_published"


class Stopped(Exception):
    """The step's stop event was set, and its processes are gone."""


class Refusal(Exception):
    """A request that is turned down with nothing stored."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Invalid(Refusal):
    """The request is wrong in itself."""


class NotFound(Refusal):
    """The request names something that does not exist."""


class Conflict(Refusal):
    """The request does not fit the present state."""


class OverLimit(Refusal):
    """The request would pass a limit, which the message names."""


class Unavailable(Refusal):
    """A part of the service that the request needs is down."""
