"""`plan accept` and `plan reject`."""

import click

from app.cli.commands import options
from app.cli.commands.inputs import read_feedback
from app.cli.commands.options import Output
from app.cli.exit_codes import Exit
from app.core.failures import Fault
lazy from app.cli.client.api import Api, Json
lazy from app.cli.client.lookup import find_session, goal_behind
lazy from app.cli.client.shown_plans import last_shown, note_shown
lazy from app.cli.display import phrases, summaries
lazy from app.cli.display.screen import Screen
lazy from app.cli.following import Work
lazy from app.cli.starting import add_work

generation_option = click.option(
    "--generation", type=click.IntRange(0), metavar="N", help="Which plan. Default: the one last shown."
)


@click.group()
def plan() -> None:
    """Accept or reject the plan that is waiting."""


@plan.command()
@options.session_argument
@generation_option
@options.output_options
def accept(session: str | None, generation: int | None, output: Output) -> None:
    """Have the agent implement the plan."""
    _decide("accept", session, generation, None, output)


@plan.command()
@click.argument("feedback", required=False)
@options.session_option
@generation_option
@options.output_options
def reject(feedback: str | None, session: str | None, generation: int | None, output: Output) -> None:
    """Drop the plan. With FEEDBACK, given or piped, the agent revises it."""
    _decide("reject", session, generation, read_feedback(feedback), output)


def _decide(verb: str, session: str | None, meant: int | None, feedback: str | None, output: Output) -> None:
    api, screen = Api.connect(start=True), Screen(stderr=output.as_json)
    found = find_session(api, session)
    if not (pending := found["pending_plan"]):
        raise Fault(f"No plan is waiting in the session {phrases.short_id(found)}.")
    if (last_shown(api.home, found["id"]) if meant is None else meant) not in (None, pending["generation"]):
        screen.say("The plan has changed since you saw it, so nothing was decided.", "yellow")
        summaries.show_plan(screen, pending)
        note_shown(api.home, found["id"], pending["generation"])
        summaries.show_next(screen, found, None, None, changed=False)
        raise SystemExit(Exit.NEEDS_PERSON)
    path = f"/sessions/{found['id']}/plan/{verb}"

    def submit(api: Api, found: Json) -> Work:
        turn = api.post(path, generation=pending["generation"], feedback=feedback)["turn"]
        if turn is None:  # subgoals carry the plan out
            return Work(goal=api.get(f"/goals/{found['goal_id']}"))
        return Work(turn, goal_behind(api, found, turn))

    if verb == "accept" or feedback:
        add_work(api, found, output, submit)
    else:
        api.post(path, generation=pending["generation"])
        screen.say(
            "The plan is rejected. Plan mode is off: after a reply without --plan, the agent can write."
        )
        screen.commands(f'autopilot reply -s {phrases.short_id(found)} "MESSAGE"')
