"""What a user writes in a session's folder, with a record of it that the service has no part in."""

import hashlib
import threading
import uuid
from collections import Counter
from dataclasses import dataclass

FILES = {"notes": "My notes.\n", "work": "".join(f"line {number}\n" for number in range(10))}
LARGE_LINES = 20 * 2**20 // 32


@dataclass
class Writing:
    path: str
    mark: str  # a word that is found nowhere else
    when: str
    copies: int = 1
    # No program counted as alive. Otherwise it may be taken for the agent's, and need only be recoverable.
    plainly_theirs: bool = False

    def __str__(self):
        return f"what the user wrote in {self.path} {self.when}"


class Belongings:
    def __init__(self, folder, random, has_large_file):
        self.folder, self._random, self._large_file_due = folder, random, has_large_file
        self.writings, self.rollbacks, self.breaches = [], Counter(), []
        self.hands = threading.Lock()  # a user does one thing at a time

    def write(self, when, was_quiet, large=False):
        """Adds a file and edits one, maybe the agent's. `was_quiet` is asked once they are written."""
        added = Writing(f"mine/{len(self.writings)}.txt", uuid.uuid4().hex, when)
        written = [added, Writing(self._random.choice(list(FILES)), uuid.uuid4().hex, when)]
        if large and self._large_file_due:
            self._large_file_due = False
            written.append(Writing("large.bin", uuid.uuid4().hex, when, LARGE_LINES))
        for each in written:
            (file := self.folder / each.path).parent.mkdir(exist_ok=True)
            # At the top, since the agent adds at the bottom.
            file.write_text(f"{each.mark}\n" * each.copies + (file.read_text() if file.exists() else ""))
        quiet = was_quiet()
        for each in written:
            each.plainly_theirs = quiet
        self.writings += written

    def missing(self):
        files = (self.folder / path for path in {each.path for each in self.writings})
        found = {file: file.read_text() for file in files if file.exists()}
        return [
            each
            for each in self.writings
            if found.get(self.folder / each.path, "").count(f"{each.mark}\n") != each.copies
        ]

    def tree(self):
        files = (each for each in self.folder.rglob("*") if each.is_file())
        return {file: (file.stat().st_mode, hashlib.sha256(file.read_bytes()).digest()) for file in files}
