"""`goal`, and what can be done to one."""

import re
from dataclasses import replace
from typing import Any, BinaryIO

import click

from app.cli.commands import options
from app.cli.commands.inputs import DOLLARS, DURATION, NO_LIMIT, TOKENS, read_prompt, read_text
from app.cli.commands.options import Output, SessionFlags
from app.core.failures import Fault, Invalid
from app.core.subgoals import MOST_SUBGOALS, check_subgoals
lazy from app.cli.client.api import Api, Json
lazy from app.cli.client.lookup import find_session, latest_goal
lazy from app.cli.display.phrases import short_id
lazy from app.cli.display.screen import Screen
lazy from app.cli.following import Work
lazy from app.cli.starting import add_to_options, add_work, start_work
lazy from app.core.subgoal_lists import parse_subgoals

BUDGETS = ("turn_budget", "token_budget", "cost_budget_usd", "time_budget_s")
SUBGOAL_TERMS = ("intent", "criteria", "checks", "after")


def _gather_terms(given: dict[str, Any]) -> dict[str, Any]:
    terms = {name: given.pop(name) for name in ("criteria", *BUDGETS)}
    return {name: None if value == NO_LIMIT else value for name, value in terms.items() if value}


terms_options = options.gathered(
    "terms",
    _gather_terms,
    options.repeatable("--criterion", "criteria", metavar="TEXT", help="What the judge must find true."),
    click.option(
        "--turns", "turn_budget", type=click.IntRange(1), metavar="N", help="Turn budget; 10 at first."
    ),
    click.option(
        "--tokens", "token_budget", type=TOKENS, metavar="N", help="Token budget: 500k, 2m or none."
    ),
    click.option(
        "--cost", "cost_budget_usd", type=DOLLARS, metavar="USD", help="Budget in dollars, or none."
    ),
    click.option(
        "--time",
        "time_budget_s",
        type=DURATION,
        metavar="TIME",
        help="Budget of working time: 45m, 8h or none.",
    ),
)
judge_option = click.option("--judge", metavar="NAME", help='A model, an agent, or "checks".')
more_checks_option = options.repeatable("--check", "checks", metavar="CMD", help="One more check.")


@click.group()
def actions() -> None:
    """Act on a session's goal."""


class GoalCommand(click.Command):
    """Takes an intent, unless its first word is an action."""

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        if args and args[0] in actions.commands:
            return actions.make_context(info_name, args, parent, **extra)
        return super().make_context(info_name, args, parent, **extra)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        actions.format_commands(ctx, formatter)


@click.command(cls=GoalCommand)
@click.argument("intent", required=False)
@options.file_option
@terms_options
@judge_option
@click.option("--subgoals", type=click.File("rb"), help="A Markdown list of parts, to do side by side.")
@click.option("--split", is_flag=True, help="Have the agent draft the subgoals, as a plan.")
@click.option(
    "--parallel", type=click.IntRange(1, MOST_SUBGOALS), metavar="N", help="Subgoals at once. Default: 3."
)
@options.session_options
@options.output_options
def goal(
    intent: str | None,
    file: BinaryIO | None,
    terms: Json,
    judge: str | None,
    subgoals: BinaryIO | None,
    split: bool,
    parallel: int | None,
    flags: SessionFlags,
    output: Output,
) -> None:
    """Pursue an intent over many turns, within a budget.

    It ends when a judge finds it met or impossible, or the turns are used up. Other budgets pause it.
    """
    # ASCII, since some scripts write whole sentences without a space.
    if intent and re.fullmatch(r"\w[\w-]*", intent.strip(), re.ASCII):
        raise click.UsageError(
            f"{intent!r} is no action, and one word is no intent. "
            f"The actions are {', '.join(actions.commands)}. `autopilot show` shows the goal."
        )
    body = {"intent": read_prompt(intent, file, "intent"), "judge": judge, **terms}
    if subgoals and split:
        raise click.UsageError("Give --subgoals, or have them drafted with --split, but not both.")
    if parallel and not (subgoals or split):
        raise click.UsageError("--parallel is for a goal with --subgoals or --split.")
    if subgoals or split:
        body |= {"subgoals": subgoals and _read_subgoals(subgoals), "split": split, "parallel": parallel}
    body["checks"] = flags.fields.get("checks")
    if flags.continues and body["checks"]:  # the session keeps its own checks
        flags = replace(flags, fields={name: each for name, each in flags.fields.items() if name != "checks"})

    def submit(api: Api, found: Json) -> Work:
        if found["goal_id"]:
            raise Fault(f"The session has a live goal. `autopilot goal abandon {short_id(found)}` ends it.")
        return Work(goal=api.post(f"/sessions/{found['id']}/goals", **body))

    start_work(flags, output, submit)


@actions.command()
@options.session_argument
def pause(session: str | None) -> None:
    """Let the current run finish, and start no other."""
    _act(session, "pause", "The goal is paused. A run that is under way may finish.", "resume")


@actions.command()
@options.session_argument
def abandon(session: str | None) -> None:
    """End the goal for good, and cancel its turn."""
    said = "The goal is abandoned. A retry starts a new goal in the same conversation."
    _act(session, "abandon", said, "retry")


@actions.command()
@options.session_argument
@terms_options
@more_checks_option
@options.waive_option
@options.net_option
@options.output_options
def resume(
    session: str | None,
    terms: Json,
    checks: tuple[str, ...],
    waive: tuple[str, ...],
    net: tuple[str, ...],
    output: Output,
) -> None:
    """Go on with a paused goal, with new budgets if given."""

    api, found, paused = _find_goal(session)
    if paused["status"] not in ("active", "paused"):
        raise Fault(f"The goal has finished as {paused['status']}. `autopilot goal retry` starts a new one.")

    def submit(api: Api, _: Json) -> Work:
        add_to_options(api, found, waive=waive, network=net)
        for subgoal in paused["subgoals"] if net else ():  # those that have started have options of their own
            if subgoal["session_id"] and subgoal["state"] != "landed":
                add_to_options(api, api.get(f"/sessions/{subgoal['session_id']}"), network=net)
        if terms or checks:
            api.call("PATCH", f"/goals/{paused['id']}", {**terms, "checks": checks})
        return Work(goal=api.post(f"/goals/{paused['id']}/resume"))

    add_work(api, found, output, submit)


@actions.command()
@options.session_argument
@terms_options
@more_checks_option
@judge_option
@options.output_options
def retry(
    session: str | None, terms: Json, checks: tuple[str, ...], judge: str | None, output: Output
) -> None:
    """Start a finished goal anew, in the same conversation."""

    api, found, old = _find_goal(session)
    if old["status"] in ("active", "paused"):
        raise Fault(f"The goal is still {old['status']}. Use `autopilot goal resume`, or abandon it first.")
    body = {name: old[name] for name in ("intent", *BUDGETS)} | terms | {"judge": judge or old["judge"]}
    body["criteria"] = list(dict.fromkeys([*old["criteria"], *terms.get("criteria", ())]))
    body["checks"] = list(dict.fromkeys([*old["checks"], *checks]))
    if left := _not_landed(old["subgoals"]):
        body |= {"subgoals": left, "parallel": old["parallel"]}
    elif old["split"] and not old["subgoals"]:
        body |= {"split": True, "parallel": old["parallel"]}
    add_work(api, found, output, lambda api, _: Work(goal=api.post(f"/sessions/{found['id']}/goals", **body)))


def _read_subgoals(file: BinaryIO) -> list[Json]:
    try:
        if not (subgoals := parse_subgoals(read_text(file))):
            raise Invalid("It has no list item that is still open. Write one for each subgoal: - WHAT TO DO")
        check_subgoals(subgoals, need_checks=False)
    except Invalid as flaw:
        raise click.UsageError(f"{file.name}: {flaw}") from None
    return [{name: getattr(each, name) for name in SUBGOAL_TERMS} for each in subgoals]


def _not_landed(subgoals: list[Json]) -> list[Json]:
    """Numbered anew."""
    left = [each for each in subgoals if each["state"] != "landed"]
    numbers = {each["number"]: number for number, each in enumerate(left, 1)}
    return [
        {name: each[name] for name in SUBGOAL_TERMS}
        | {"after": [numbers[it] for it in each["after"] if it in numbers]}
        for each in left
    ]


def _find_goal(session: str | None) -> tuple[Api, Json, Json]:
    api = Api.connect(start=True)
    found = find_session(api, session)
    return api, found, latest_goal(api, found)


def _act(session: str | None, action: str, result: str, next_action: str) -> None:
    api, found, live = _find_goal(session)
    api.post(f"/goals/{live['id']}/{action}")
    screen = Screen()
    screen.say(result)
    screen.commands(f"autopilot goal {next_action} {short_id(found)}")
