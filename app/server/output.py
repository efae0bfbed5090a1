"""Standard output and error for a process that must outlive a full disk or a closed pipe."""

import io
import sys
from typing import Any


class LossyFile(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def drop_unwritable_output() -> None:
    """From now on, a line that cannot be written is lost, and whoever prints or logs it goes on."""
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(
            io.BufferedWriter(LossyFile(descriptor, "w", closefd=False)),
            errors="backslashreplace",
            line_buffering=True,
        )
        for descriptor in (1, 2)
    )
