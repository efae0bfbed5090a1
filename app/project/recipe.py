from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Recipe:
    """How one ecosystem's part of a project is installed and tested."""

    test: str | None = None
    setup: str | None = None
    declared: bool = True  # the project names this runner, rather than merely having tests that fit it
    unclear: str = ""  # why there is no command
