"""The model and the effort, which agents offer as configuration options."""

import difflib
from collections.abc import Sequence

from acp import schema
from acp.client.connection import ClientSideConnection

from app.agents.program import Program
from app.core.failures import UnknownChoice

CATEGORIES = {"model": "model", "effort": "thought_level"}
MOST_LISTED = 60

Select = schema.SessionConfigOptionSelect


async def choose(
    agent: ClientSideConnection, session: str, options: Sequence[object], program: Program
) -> Sequence[object]:
    """Returns the options as they then stand. The model goes first: the efforts on offer depend on it."""
    for what, wanted in (("model", program.model), ("effort", program.effort)):
        if wanted is None:
            continue
        option = _find(options, what)
        if option is None or not choices_of(option):
            which = f" for the model {model!r}" if (model := in_use(options, "model")) else ""
            raise UnknownChoice(
                f"The agent {program.name!r} offers no choice of {what}{which}. Leave `{what}` out."
            )
        if (value := _value_named(wanted, option, what, program.name)) != option.current_value:
            changed = await agent.set_config_option(config_id=option.id, session_id=session, value=value)
            options = changed.config_options
    return options


def in_use(options: Sequence[object], what: str) -> str | None:
    if (option := _find(options, what)) is None:
        return None
    value = option.current_value
    choice = next((each for each in choices_of(option) if each.value == value), None)
    if value == "default":  # Claude Code says in the description which model that is
        return (choice.description or value) if choice and what == "model" else None
    is_alias = what == "model" and value.isalpha()
    return choice.name if choice and is_alias else value or None


def choices_of(option: Select) -> list[schema.SessionConfigSelectOption]:
    return [
        choice
        for each in option.options
        for choice in (each.options if isinstance(each, schema.SessionConfigSelectGroup) else [each])
    ]


def _find(options: Sequence[object], what: str) -> Select | None:
    """An option need not have a category."""
    selects = (each for each in options if isinstance(each, Select))
    return next((each for each in selects if each.category == CATEGORIES[what] or each.id == what), None)


def _value_named(wanted: str, option: Select, what: str, agent: str) -> str:
    choices = choices_of(option)
    values = [each.value for each in choices]
    if wanted in (*values, option.current_value):
        return wanted
    alike = [it.value for it in choices if wanted.casefold() in (it.value.casefold(), it.name.casefold())]
    if len(alike) == 1:
        return alike[0]
    listed = ", ".join(values)
    if len(values) > MOST_LISTED:
        nearest = difflib.get_close_matches(wanted, values, MOST_LISTED, cutoff=0)
        listed = f"{', '.join(nearest)} and {len(values) - MOST_LISTED} more"
    raise UnknownChoice(f"The agent {agent!r} has no {what} {wanted!r}. It offers: {listed}.")
