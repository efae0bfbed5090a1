"""A running service keeps the variables and settings that it started with."""

import os
from contextlib import suppress

import psutil

from app.cli.client.address import local_service
from app.home import Home
from app.llm.endpoint import key_variables
from app.settings import Settings

CHOICES = {"AUTOPILOT_MODEL", "AUTOPILOT_AGENT", "AUTOPILOT_REVIEWER", "AUTOPILOT_JUDGE"}
LOGINS = {"ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"}
LOGINS |= {"AZURE_OPENAI_ENDPOINT", "GOOGLE_GEMINI_BASE_URL"}


def restart_advice(settings: Settings) -> str | None:
    service, home = local_service(settings), Home(settings.home)
    if service is None:
        return None
    passed_on = {name for agent in settings.agents.values() for name in agent.pass_env}
    lacking = []
    with suppress(psutil.Error):
        theirs = service.process.environ()
        for name in sorted(CHOICES | LOGINS | passed_on | key_variables(settings)):
            if os.environ.get(name) and os.environ[name] != theirs.get(name):
                lacking.append(f"this shell's {name}")
    with suppress(OSError):
        if home.settings_file.stat().st_mtime > home.service_file.stat().st_mtime:
            lacking.append("the latest autopilot.toml")
    if not lacking:
        return None
    return (
        f"The running service started without {' and '.join(lacking)}. "
        "To restart it: autopilot down && autopilot start"
    )
