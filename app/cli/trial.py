"""Runs commands as the service would, with no agent and no service."""

import os
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import click

from app.cli.commands.options import SessionFlags
from app.cli.display import phrases
from app.cli.display.screen import Screen
from app.cli.interrupts import deferred_interrupt
from app.cli.unconfined import obtain_consent
from app.core.evidence import CheckResult
from app.core.failures import Stopped
from app.core.options import Project, SessionOptions
from app.home import Home
from app.sandbox.backends import sandbox_problem
from app.settings import load_settings
from app.workspace.admission import admit
from app.workspace.folder import Folder


class Trial:
    def __init__(self, flags: SessionFlags, **more: Any) -> None:
        self._settings = settings = load_settings()
        fields = {"workspace": os.getcwd(), "env": flags.variables(with_shell=True), **flags.fields, **more}
        left = tuple(each for each in ("setup", "copy") if each not in fields)
        wanted = SessionOptions(agent="", reviewer="", pool=settings.pools[0], discover=True, **fields)
        self.options = admit(settings, replace(wanted, project=Project(unread=left)))
        if self.options.sandbox and (problem := sandbox_problem(settings)):
            obtain_consent(Home(settings.home), problem)
            self.options = replace(self.options, sandbox=False)
        self.sandboxed = self.options.sandbox and settings.sandbox != "none"

    def run(self, commands: Sequence[str]) -> Iterator[CheckResult]:
        Home(self._settings.home).create()
        folder = Folder(self._settings, secrets.token_hex(10), self.options)
        with deferred_interrupt() as interrupt:
            try:
                folder.prepare(interrupt)
                for command in commands:
                    yield folder.run_check(command, interrupt)
            except Stopped:
                raise click.Abort from None
            finally:
                folder.remove(True)

    def tell(self, screen: Screen, result: CheckResult) -> None:
        place = "in the sandbox" if self.sandboxed else "WITHOUT a sandbox"
        mark = ("✓ ", "green") if result.passed else ("✗ ", "red")
        state = "fails" if not (result.passed or result.exit_code) else phrases.check_state(result.exit_code)
        tests = f"; {result.tests.text}" if result.tests else ""
        screen.say(f"{result.command}: {state} {place}{tests}", "", *mark)

    def advise(self, screen: Screen) -> None:
        if self.sandboxed:
            setup = "--setup CMD, " if self.options.isolated else ""
            screen.say(
                f"If it works in your shell, it may need {setup}--net HOST, --allow PATH or --env NAME.",
                "dim",
            )
