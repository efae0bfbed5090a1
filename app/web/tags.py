"""The introduction and the groups of the API's reference."""

from flask_openapi import Tag

INTRODUCTION = """\
Autopilot runs a coding agent unattended, checks its work and has it reviewed.

1. Create a **session** for a folder or a git URL.
2. Queue a **turn** in it, or set a **goal**, which takes as many turns as it needs.
3. Wait for the turn, or follow the session's frames on the websocket `/v1/sessions/{id}/ws`.
4. Read the result and the diff. Roll back what you don't want.

Every call needs the service's **token**, as `Authorization: Bearer TOKEN`. It is `AUTOPILOT_TOKEN` if the
service was started with that. Otherwise it is in the file `token` in the service's folder, by default
`~/.local/share/autopilot/token`. Paste it under **Authorize** to try calls on this page.

Errors are RFC 9457 problems. A list gives `items` and `next`, which you pass back as `cursor`.
A call that creates something is safe to repeat with the same `Idempotency-Key` header.
"""

SESSIONS = Tag(name="Sessions", description="A workspace, an agent, and all that has happened in them.")
TURNS = Tag(name="Turns and plans", description="One prompt with its reviews, and plans to decide.")
GOALS = Tag(name="Goals", description="An intent pursued over many turns, until a judge is satisfied.")
SERVICE = Tag(name="Service", description="What concerns all sessions.")
