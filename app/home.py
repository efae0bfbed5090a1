"""The service's own folder. Light to import, since every command needs it."""

import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

DEFAULT_PORT = 8642


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls, environ: Mapping[str, str] = os.environ) -> Home:
        named = environ.get("AUTOPILOT_HOME") or platformdirs.user_data_dir("autopilot")
        return cls(Path(named).expanduser().resolve())

    @property
    def settings_file(self) -> Path:
        return self.path / "autopilot.toml"

    @property
    def token_file(self) -> Path:
        return self.path / "token"

    @property
    def service_file(self) -> Path:
        """While `autopilot up` is ready, JSON with its `pid`, `url` and `flower_url`."""
        return self.path / "service.json"

    @property
    def launcher_lock(self) -> Path:
        """Held by `autopilot up` for as long as it lives."""
        return self.path / "up.lock"

    @property
    def worked_in(self) -> Path:
        """Holds a file for each folder that was opened to agents."""
        return self.path / "worked-in"

    @property
    def log_file(self) -> Path:
        return self.path / "service.log"

    @property
    def database_file(self) -> Path:
        return self.path / "autopilot.db"

    @property
    def redis_socket(self) -> Path:
        """A socket's path may have about 100 bytes, and must be fit for a URL."""
        beside = self.path / "redis.sock"
        if re.fullmatch(r"[\w./-]{,100}", str(beside), re.ASCII):
            return beside
        name = hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]
        return Path("/tmp", f"autopilot-{os.getuid()}-{name}", "redis.sock")

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def token(self) -> str:
        """The stored token, generated on first use."""
        if not self.token_file.exists():
            self.create()
            # Linking a whole file lets several processes race here and all read the same token.
            with tempfile.NamedTemporaryFile("w", dir=self.path) as draft, suppress(FileExistsError):
                draft.write(secrets.token_urlsafe(32) + "\n")
                draft.flush()
                os.link(draft.name, self.token_file)
        return self.token_file.read_text(encoding="utf-8-sig").strip()
