"""Which plan of a session this user was shown last, so that a decision never lands on a newer one."""

from contextlib import suppress
from pathlib import Path

from app.home import Home


def note_shown(home: Home, session_id: str, generation: int) -> None:
    with suppress(OSError):  # a client of a remote service may have nowhere to write
        home.create()
        _note(home, session_id).parent.mkdir(exist_ok=True)
        _note(home, session_id).write_text(str(generation))


def last_shown(home: Home, session_id: str) -> int | None:
    with suppress(OSError, ValueError):
        return int(_note(home, session_id).read_text())
    return None


def forget_shown(home: Home, session_id: str) -> None:
    with suppress(OSError):
        _note(home, session_id).unlink()


def _note(home: Home, session_id: str) -> Path:
    return home.path / "shown-plans" / Path(session_id).name
