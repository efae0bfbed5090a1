"""`autopilot.toml` in the home folder, overridden by `AUTOPILOT_*` variables."""

import difflib
import os
import re
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from app.core.failures import Fault
from app.core.hosts import named_by_user
from app.home import DEFAULT_PORT, Home

OLDEST_REDIS = 7  # the major version that the Lua scripts are written for
OPEN_SERVER = (
    "the server takes TCP connections without a password, so an agent could reach it from the sandbox "
    "and approve its own work. Require a password, or use a Unix socket."
)


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _name_typos(cls, given: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in keys:
                nearest = difflib.get_close_matches(key.lower(), keys, n=1, cutoff=0)
                raise ValueError(f"unknown key {key!r}; did you mean {nearest[0]!r}?")
        return given


class Prices(Table):
    """In US dollars for a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)
    cached_input: float | None = Field(default=None, ge=0, allow_inf_nan=False)  # if not as `input`


class ModelTable(Table):
    """An OpenAI-compatible chat endpoint."""

    base_url: str
    name: str
    api_key_env: str | None = None
    context_tokens: PositiveInt | None = None
    prices: Prices | None = None


class AgentTable(Table):
    """Either a `command` of some `kind`, or a `preset`."""

    kind: Literal["acp", "command"] = "acp"
    command: list[str] = Field(default=[], min_length=1)
    preset: str | None = None
    model: str | None = Field(default=None, min_length=1)
    effort: str | None = Field(default=None, min_length=1)
    fallback: list[str] = []
    limit_pattern: re.Pattern[str] | None = None
    env: dict[str, str] = {}
    pass_env: list[str] = []
    writable: list[str] = []
    network: list[str] = []
    submits_plans: bool = False

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.preset and self.model_fields_set & {"kind", "command"}:
            raise ValueError("preset stands in place of kind and command. Give one or the other")
        if self.kind == "command" and not self.command:
            raise ValueError('kind = "command" needs a command')
        if self.kind == "command" and (self.model or self.effort):
            raise ValueError("a plain command takes no model or effort. Put them in its command")
        if self.limit_pattern and self.limit_pattern.search(""):
            raise ValueError("limit_pattern matches an empty text, so every run would count as a limit")
        return self

    @field_validator("network")
    @classmethod
    def _check_hosts(cls, given: list[str]) -> list[str]:
        named_by_user(given)
        return given


class RemoteTable(Table):
    """Git URLs that start with `prefix` may be workspaces."""

    prefix: str
    token_env: str | None = None
    username: str = "x-access-token"


class NotifyTable(Table):
    """A signed webhook if `secret_env` is set, else an Apprise URL."""

    url: str = Field(repr=False)
    secret_env: str | None = None


class Settings(Table):
    home: Path
    token: str | None = Field(None, repr=False, pattern=r"^[!-~]+$")
    url: str | None = None
    redis_url: str | None = Field(None, repr=False)
    database_url: str | None = Field(None, repr=False)

    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    flower_port: int | None = Field(None, ge=0, le=65535)
    allowed_origins: list[str] = []
    web_processes: PositiveInt = 1
    workers: PositiveInt = 1
    worker_threads: PositiveInt = 1024
    pools: list[str] = ["default"]

    agent: str | None = None
    model: str | None = None
    reviewer: str | None = None
    judge: str | None = None
    workspace_roots: list[str] = ["~"]
    sandbox: Literal["bubblewrap", "sandbox-runtime", "none"] = (
        "sandbox-runtime" if sys.platform == "darwin" else "bubblewrap"
    )
    models: dict[str, ModelTable] = {}
    agents: dict[str, AgentTable] = {}
    remotes: dict[str, RemoteTable] = {}
    notify: dict[str, NotifyTable] = {}

    max_body_bytes: PositiveInt = 1024 * 1024
    max_prompt_bytes: PositiveInt = 256 * 1024
    max_review_bytes: PositiveInt = 2 * 1024 * 1024
    max_queued_turns: PositiveInt = 1000
    max_rounds_limit: PositiveInt = 50
    max_goal_turns: PositiveInt = 1000
    snapshot_room: ByteSize = ByteSize(2 * 2**30)
    max_agents: PositiveInt | None = None  # these three follow from the machine, unless they are set
    max_run_memory: Annotated[ByteSize, Field(ge=2**20)] | None = None
    min_free_disk: ByteSize | None = None
    max_run_processes: PositiveInt = 1024
    stall_turns: PositiveInt = 3
    run_timeout_s: PositiveFloat = 2 * 3600
    silence_timeout_s: PositiveFloat = 20 * 60
    check_timeout_s: PositiveFloat = 20 * 60
    max_wait_s: PositiveFloat = 6 * 3600
    unreachable_s: PositiveFloat = 30
    lease_s: PositiveFloat = 6
    shutdown_grace_s: float = Field(10, ge=0)

    @model_validator(mode="after")
    def _check_servers(self) -> Self:
        redis, database = urlsplit(self.effective_redis_url), urlsplit(self.database_url or "sqlite:")
        if redis.scheme not in ("redis", "rediss", "unix"):
            raise ValueError("redis_url must start with redis://, rediss:// or unix://")
        if database.scheme.partition("+")[0] not in ("sqlite", "postgres", "postgresql"):
            raise ValueError("database_url must start with postgresql:// or sqlite:///")
        if self.sandbox != "none" and redis.scheme != "unix" and not redis.password:
            raise ValueError(f"redis_url: {OPEN_SERVER}")
        return self

    @property
    def effective_token(self) -> str:
        if token := self.token or Home(self.home).token():
            return token
        raise Fault(f"{Home(self.home).token_file} is empty. Delete it, and a new token is generated.")

    @property
    def effective_redis_url(self) -> str:
        return self.redis_url or f"unix://{Home(self.home).redis_socket}"


def load_settings(environ: Mapping[str, str] = os.environ) -> Settings:
    home = Home.find(environ)
    try:
        text = home.settings_file.read_text(encoding="utf-8-sig") if home.settings_file.exists() else ""
        given = tomllib.loads(text) | _from_variables(environ) | {"home": home.path}
        return Settings.model_validate(given)
    except ValidationError as error:
        causes = causes_of(error)
        raise Fault(f"Bad setting in {home.settings_file} or an AUTOPILOT_* variable: {causes}") from None
    except UnicodeDecodeError:
        raise Fault(f"{home.settings_file} is not UTF-8. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, OSError) as error:
        raise Fault(f"Cannot read {home.settings_file}: {error}") from None


def causes_of(error: ValidationError) -> str:
    causes = (f"{'.'.join(map(str, it['loc']))}: {it['msg']}".removeprefix(": ") for it in error.errors())
    return "; ".join(causes).replace("Value error, ", "")


def _from_variables(environ: Mapping[str, str]) -> dict[str, object]:
    given: dict[str, object] = {}
    for name, field in Settings.model_fields.items():
        if value := environ.get(f"AUTOPILOT_{name.upper()}", "").strip():
            is_list = field.annotation == list[str]
            given[name] = [each.strip() for each in value.split(",")] if is_list else value
    return given


def url_of(host: str, port: int) -> str:
    """Where this machine reaches a server that is bound to this address."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # from a port that is no number, or too large
        return False
