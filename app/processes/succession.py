"""Which of a session's steps came later. Clocks go back and differ between machines, so steps are counted."""

from contextlib import suppress
from pathlib import Path


class Ticket:
    """Each adds a byte to a file, and is numbered by its place there. It is 0 without a session's folder."""

    def __init__(self, session: Path) -> None:
        self._file = session / "tickets"
        with suppress(OSError), self._file.open("ab", buffering=0) as file:
            file.write(b".")
            self.number = file.tell()
            return
        self.number = self._issued()  # on a full disk, it ties with the latest

    def is_before(self, number: int) -> bool:
        """A number that was never issued, as after a power cut, belongs to no living step."""
        return self.number < number <= self._issued()

    def _issued(self) -> int:
        try:
            return self._file.stat().st_size
        except OSError:
            return 0
