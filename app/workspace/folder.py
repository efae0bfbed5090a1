"""A session's folder."""

import time
from contextlib import AbstractContextManager
from pathlib import Path
from threading import Event

from app.core.options import SessionOptions
from app.settings import Settings
from app.workspace.gate import Gate
from app.workspace.launch import Launch
from app.workspace.layout import Layout
from app.workspace.spawner import spawn
from app.workspace.tree import ProcessTree


class Folder:
    def __init__(self, settings: Settings, session_id: str, options: SessionOptions) -> None:
        self._layout = Layout(settings, session_id, options)
        self._gate = Gate(self._layout, time.time_ns())

    @property
    def path(self) -> Path:
        return self._layout.work

    @property
    def sandboxed(self) -> bool:
        return self._layout.sandboxed

    @property
    def agent_state(self) -> Path:
        self._layout.create()
        return self._layout.agent_state

    @property
    def review_state(self) -> Path:
        self._layout.create()
        return self._layout.review_state

    @property
    def review_dir(self) -> Path:
        self._layout.create()
        return self._layout.review_dir

    def spawn(self, launch: Launch, stop: Event | None = None) -> AbstractContextManager[ProcessTree]:
        """Leaving the block kills the whole tree and waits for it. `stop` ends a wait for the workspace."""
        user = "review" if launch.role == "review" else "agent"
        return spawn(self._layout, self._gate, launch, stop or Event(), user)
