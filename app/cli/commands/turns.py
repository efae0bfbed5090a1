"""`run`, `reply`, `watch` and `cancel`."""

from typing import BinaryIO

import click

from app.cli.commands import options
from app.cli.commands.inputs import read_prompt
from app.cli.commands.options import Output, SessionFlags
from app.core.failures import Fault
lazy from app.cli.client.api import Api, Json
lazy from app.cli.client.lookup import (
    WORKING,
    answered_in_family,
    find_session,
    goal_behind,
    latest_turn,
    working_session,
)
lazy from app.cli.client.stream import position
lazy from app.cli.display.phrases import short_id
lazy from app.cli.display.screen import Screen
lazy from app.cli.display.summaries import introduce
lazy from app.cli.following import Follower, Work
lazy from app.cli.starting import Submit, add_to_options, add_work, start_work

CANCEL_WAIT_S = 30
STILL_PLANNING = "The agent goes on planning, read-only. A reply with --no-plan lets it write."


@click.command()
@click.argument("prompt", required=False)
@options.file_option
@options.plan_option
@options.session_options
@options.output_options
def run(
    prompt: str | None, file: BinaryIO | None, plan: bool | None, flags: SessionFlags, output: Output
) -> None:
    """Have an agent do one task, checked and reviewed.

    The prompt is the argument, a file, or standard input. Ctrl-C cancels; closing the terminal does not.
    """
    start_work(flags, output, _sending(read_prompt(prompt, file), plan, output))


@click.command()
@click.argument("message", required=False)
@options.file_option
@options.plan_option
@options.waive_option
@options.net_option
@options.session_option
@options.output_options
def reply(
    message: str | None,
    file: BinaryIO | None,
    plan: bool | None,
    waive: tuple[str, ...],
    net: tuple[str, ...],
    session: str | None,
    output: Output,
) -> None:
    """Answer a question, or ask for more in the same conversation."""
    submit, api = (
        _sending(read_prompt(message, file, "message"), plan, output, waive=waive, network=net),
        Api.connect(start=True),
    )
    found = find_session(api, session)
    if not (family := answered_in_family(api, found)):
        add_work(api, found, output, submit)
        return
    parent, child = family

    def answer(api: Api, _: Json) -> Work:
        submit(api, child)
        return Work(goal=api.get(f"/goals/{parent['goal_id']}"))

    add_work(api, parent, output, answer)


@click.command()
@options.session_argument
@click.option("--all", "from_start", is_flag=True, help="Replay the whole session, not only this turn.")
@options.frames_option
def watch(session: str | None, from_start: bool, as_json: bool) -> None:
    """Follow a session's turn or goal to its end.

    Ctrl-C only stops the watching. The exit code is that of the work.
    """

    api = Api.connect()
    found = find_session(api, session)
    if session is None:
        found = working_session(api, found) or found
    turn = api.get(f"/turns/{found['turn_id']}") if found["turn_id"] else latest_turn(api, found)
    if found["family"] and (turn is None or found["family"]["goal_id"] == found["goal_id"]):
        goal = api.get(f"/goals/{found['family']['goal_id']}")
        work, since = Work(goal=goal), goal["created_at"]
    elif turn:
        behind = goal_behind(api, found, turn)
        work = Work(goal=behind) if behind and turn["status"] == "finished" else Work(turn, behind)
        since = turn["started_at"] or turn["created_at"]
    else:
        raise Fault("The session has no turn to watch. `autopilot reply` sends one.")
    introduce(Screen(stderr=as_json), found, work.goal)
    after = 0 if from_start else position(api, found["id"], before=since)
    Follower(api, found, work, after, as_json).follow()


@click.command()
@options.session_argument
def cancel(session: str | None) -> None:
    """Stop the running turn, drop queued ones and pause the goal.

    It also dismisses a question.
    """

    api, screen = Api.connect(start=True), Screen()
    found = find_session(api, session)
    has_question = found["status"] == "needs_human" and not found["pending_plan"]
    working = working_session(api, found) if session is None else None
    if working and not has_question:  # whoever means to dismiss a question must not lose other work
        found = working
    after = api.post(f"/sessions/{found['id']}/cancel")
    if has_question:
        paused = " Its goal stays paused until you resume it." if after["goal_id"] else ""
        screen.say(f"Dismissed the question in {short_id(found)}.{paused}")
        if found["drafting"] and not after["drafting"]:
            screen.say("Plan mode is off: after a reply, the agent can write.")
    elif found["status"] not in WORKING:
        plan = " Its plan still waits for your decision." if after["pending_plan"] else ""
        screen.say(f"Nothing was running in {short_id(found)}.{plan}")
    elif after["turn_id"] and not api.get(f"/turns/{after['turn_id']}", wait=CANCEL_WAIT_S)["outcome"]:
        screen.say(f"The cancel is stored, but no worker has stopped {short_id(found)} yet.")
    else:
        screen.say(f"Cancelled {short_id(found)}.{' Its goal is paused.' if after['goal_id'] else ''}")
    working = working and working_session(api, api.get(f"/sessions/{found['id']}"))
    if working and working["id"] != found["id"]:
        screen.say(f"{short_id(working)} is still working here. Cancel again to stop it.")
    screen.commands(f"autopilot {'goal resume' if after['goal_id'] else 'show'} {short_id(found)}")


def _sending(prompt: str, plan: bool | None, output: Output, **more: tuple[str, ...]) -> Submit:
    def submit(api: Api, session: Json) -> Work:
        add_to_options(api, session, **more)
        planning = session["drafting"] if plan is None else plan  # an answer must not end plan mode unasked
        turn = api.post(f"/sessions/{session['id']}/turns", prompt=prompt, plan=planning)
        if planning and plan is None:
            Screen(stderr=output.as_json).say(STILL_PLANNING, "yellow")
        return Work(turn, goal_behind(api, session, turn))

    return submit
