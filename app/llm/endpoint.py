"""What a model's name stands for. Light to import: nothing here needs pydantic-ai."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from app.core.failures import Fault
from app.settings import Settings, is_http_url

# The providers of pydantic-ai that run on the OpenAI or Anthropic SDK, with the prefix of their variables.
PROVIDERS = {
    "anthropic": "ANTHROPIC",
    "openai": "OPENAI",
    "openai-chat": "OPENAI",
    "openai-responses": "OPENAI",
    "cerebras": "CEREBRAS",
    "deepseek": "DEEPSEEK",
    "fireworks": "FIREWORKS",
    "moonshotai": "MOONSHOTAI",
    "openrouter": "OPENROUTER",
    "together": "TOGETHER",
}
CONNECT_TIMEOUT_S = 10
REPLY_TIMEOUT_S = 600
_SHORTEST_SECRET = 8  # local servers take placeholders such as "x", which would match everywhere


@dataclass(frozen=True, slots=True)
class Endpoint:
    """All that it takes to reach one model, and no other model's key."""

    label: str  # the name in the settings
    provider: str | None  # None for a [models.NAME] table
    model: str
    base_url: str | None
    key_variable: str | None
    key: str | None = field(repr=False)
    context_tokens: int | None = None

    @property
    def secrets(self) -> list[str]:
        return [self.key] if self.key and len(self.key) >= _SHORTEST_SECRET else []


def is_model(settings: Settings, name: str) -> bool:
    provider, _, model = name.partition(":")
    return name in settings.models or (provider in PROVIDERS and bool(model))


def find_endpoint(settings: Settings, name: str, environ: Mapping[str, str] = os.environ) -> Endpoint:
    """Raises Fault for an unknown name or a missing key."""
    if not is_model(settings, name):
        raise Fault(unknown_model(settings, name))
    if table := settings.models.get(name):
        url = _url(table.base_url, f"The base_url of [models.{name}]")
        key = _key(name, table.api_key_env, environ) if table.api_key_env else None
        return Endpoint(name, None, table.name, url, table.api_key_env, key, table.context_tokens)
    provider, _, model = name.partition(":")
    prefix = PROVIDERS[provider]
    given = environ.get(f"{prefix}_BASE_URL") if prefix in ("OPENAI", "ANTHROPIC") else None
    base_url = _url(given, f"{prefix}_BASE_URL") if given else None
    variable = f"{prefix}_API_KEY"
    return Endpoint(name, provider, model, base_url, variable, _key(name, variable, environ))


def unknown_model(settings: Settings, name: str) -> str:
    nearest = difflib.get_close_matches(name, settings.models, n=1)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return (
        f"There is no model {name!r}.{guess} Name a [models.NAME] table in autopilot.toml, "
        f"or write PROVIDER:MODEL with one of: {', '.join(PROVIDERS)}."
    )


def key_variables(settings: Settings) -> set[str]:
    """The names of all variables that may hold a model's key."""
    named = {table.api_key_env for table in settings.models.values() if table.api_key_env}
    return named | {f"{prefix}_API_KEY" for prefix in PROVIDERS.values()}


def model_keys(settings: Settings) -> list[str]:
    keys = (os.environ.get(name, "").strip() for name in key_variables(settings))
    return [key for key in keys if len(key) >= _SHORTEST_SECRET]


def _url(given: str, source: str) -> str:
    if is_http_url(url := given.strip()):
        return url
    raise Fault(f"{source} must look like http://HOST:PORT/v1, or the same with https.")


def _key(name: str, variable: str, environ: Mapping[str, str]) -> str:
    key = environ.get(variable, "").strip()
    if not key:
        raise Fault(
            f"The model {name!r} needs a key. Set {variable} where the service starts, and restart it."
        )
    if not (key.isascii() and key.isprintable()):
        raise Fault(f"{variable} holds a character that no key has. Copy the key again.")
    return key
