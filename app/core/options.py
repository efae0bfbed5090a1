"""A session's options. Each is declared here, and the API, the views and the command line follow from it."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Annotated, Any, Literal, get_type_hints

Metadata = dict[str, str | bool | int | float]
RESETTABLE = ("model", "effort")  # null, or an empty flag, leaves these to the agent again
PROJECT_FILE = ".autopilot.toml"


class Shape(Enum):
    """How a value is validated over REST, and typed on the command line."""

    FOLDER_OR_URL = auto()
    NAME = auto()
    POOL = auto()
    LINES = auto()
    ONE_OR_MORE_LINES = auto()
    PATHS = auto()
    COUNT = auto()
    SWITCH = auto()
    APPROVAL = auto()
    VARIABLES = auto()
    LABELS = auto()


@dataclass(frozen=True)
class Option:
    shape: Shape
    flag: str  # as its help shows it, with the placeholder for its value
    help: str
    fixed: bool = False  # it cannot change once the session exists
    place: bool = False  # it says where programs run, so `autopilot check` takes it too
    secret: bool = False  # it is never returned


@dataclass(frozen=True, slots=True)
class Project:
    """What a session took from its project's files."""

    has_file: bool = False
    found: tuple[str, ...] = ()  # the guard and the setup that nobody named
    problems: tuple[str, ...] = ()  # why one was not found, or was dropped
    setup: tuple[str, ...] = ()  # the file's, for clones
    copy: tuple[str, ...] = ()
    unread: tuple[str, ...] | None = None  # until the files are read, the options that are left to them


@dataclass(frozen=True, slots=True)
class SessionOptions:
    workspace: Annotated[
        str,
        Option(
            Shape.FOLDER_OR_URL, "-w --workspace PATH|URL", "A folder or git URL.", fixed=True, place=True
        ),
    ]
    agent: Annotated[
        str,
        Option(Shape.NAME, "--agent NAME", "claude, codex, opencode, qwen, builtin or yours.", fixed=True),
    ]
    reviewer: Annotated[str, Option(Shape.NAME, "--reviewer NAME", "A model or an agent.")]
    checks: Annotated[tuple[str, ...], Option(Shape.LINES, "--check CMD", "Commands that must pass.")] = ()
    guards: Annotated[
        tuple[str, ...], Option(Shape.LINES, "--guard CMD", "Commands that must get no worse.")
    ] = ()
    discover: Annotated[
        bool,
        Option(
            Shape.SWITCH,
            "--no-checks",
            "Whether to find the project's test command and setup, where none is named.",
            fixed=True,
        ),
    ] = False
    waive: Annotated[
        tuple[str, ...], Option(Shape.LINES, "--waive GLOB", "Tests whose expectations the work may change.")
    ] = ()
    protect: Annotated[
        tuple[str, ...], Option(Shape.LINES, "--protect GLOB", "Paths that no run may change.")
    ] = ()
    autopilot: Annotated[
        bool, Option(Shape.SWITCH, "--review/--no-review", "When off, a turn ends after its first run.")
    ] = True
    max_rounds: Annotated[int, Option(Shape.COUNT, "--max-rounds N", "Reviews a turn. Default: 3.")] = 3
    plan_approval: Annotated[
        Literal["auto", "human"],
        Option(Shape.APPROVAL, "--approve-plans/--no-approve-plans", "Whether only you accept a plan."),
    ] = "auto"
    isolated: Annotated[
        bool,
        Option(Shape.SWITCH, "--isolated", "Work in a clone, and commit each turn.", fixed=True, place=True),
    ] = False
    setup: Annotated[
        tuple[str, ...],
        Option(Shape.ONE_OR_MORE_LINES, "--setup CMD", "Run once in a new clone.", fixed=True, place=True),
    ] = ()
    copy: Annotated[
        tuple[str, ...],
        Option(Shape.LINES, "--copy GLOB", "Ignored files to take into the clone.", fixed=True, place=True),
    ] = ()
    ref: Annotated[
        str | None,
        Option(Shape.NAME, "--ref REF", "The branch, tag or commit to clone.", fixed=True, place=True),
    ] = None
    push: Annotated[bool, Option(Shape.SWITCH, "--push", "Push each turn to the git URL.", fixed=True)] = (
        False
    )
    branch: Annotated[
        str | None, Option(Shape.NAME, "--branch NAME", "The branch of the git URL to push to.", fixed=True)
    ] = None
    env: Annotated[
        dict[str, str],
        Option(
            Shape.VARIABLES, "--env NAME[=VALUE]", "Variables for agents and checks.", place=True, secret=True
        ),
    ] = field(default_factory=dict)
    allow: Annotated[
        tuple[str, ...], Option(Shape.PATHS, "--allow PATH", "More paths to open in the sandbox.", place=True)
    ] = ()
    network: Annotated[
        tuple[str, ...],
        Option(Shape.LINES, "--net HOST[:PORT]", 'More hosts to reach. Also *.DOMAIN, or "all".', place=True),
    ] = ()
    sandbox: Annotated[
        bool,
        Option(
            Shape.SWITCH,
            "--no-sandbox",
            "Without the sandbox, agents run unconfined.",
            fixed=True,
            place=True,
        ),
    ] = True
    model: Annotated[
        str | None, Option(Shape.NAME, "--model NAME", "The agent's model, by the agent's own name for it.")
    ] = None
    effort: Annotated[
        str | None, Option(Shape.NAME, "--effort LEVEL", "How hard the agent's model thinks, such as high.")
    ] = None
    pool: Annotated[str, Option(Shape.POOL, "--pool NAME", "The pool of workers to run on.", fixed=True)] = (
        "default"
    )
    metadata: Annotated[
        Metadata, Option(Shape.LABELS, "--meta NAME=VALUE", "Labels for lists and notifications.")
    ] = field(default_factory=dict)
    project: Project = Project()
    parent_id: str | None = None  # of a subgoal's session: the one that it starts from and lands in

    def changed_by_user(self, changes: dict[str, Any]) -> SessionOptions:
        """What the user names is no longer left to the project, nor a guess."""
        unread = self.project.unread and tuple(each for each in self.project.unread if each not in changes)
        found = tuple(each for each in self.project.found if each not in changes.get("guards", ()))
        return replace(self, **changes, project=replace(self.project, unread=unread, found=found))

    @property
    def named_commands(self) -> tuple[str, ...]:
        """Those that a person chose. A found guard passes on an untouched project, so it judges no goal."""
        return (*self.checks, *(each for each in self.guards if each not in self.project.found))

    @property
    def found_setup(self) -> str | None:
        """The setup command, if it is the service's guess and not a person's choice."""
        return self.setup[0] if self.setup and self.setup[0] in self.project.found else None

    @property
    def commits(self) -> bool:
        """Whether each turn ends in a commit. A subgoal's work lands in its parent instead."""
        return self.isolated and not self.parent_id

    @property
    def commands(self) -> tuple[str, ...]:
        """The checks, then the guards. A command that is both is a check."""
        return tuple(dict.fromkeys((*self.checks, *self.guards)))


OPTIONS: dict[str, Option] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(SessionOptions, include_extras=True).items()
    if hasattr(hint, "__metadata__")
}
