"""What a model's name stands for. Light to import: nothing here needs pydantic-ai."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from app.core.failures import Fault
from app.settings import Settings, is_http_url

# The providers that the OpenAI or Anthropic SDK reaches, with the prefix of their variables.
PROVIDERS = {
    "anthropic": "ANTHROPIC",
    "openai": "OPENAI",
    "openai-chat": "OPENAI",
    "openai-responses": "OPENAI",
    "azure": "AZURE_OPENAI",
    "bedrock": "AWS",
    "cerebras": "CEREBRAS",
    "deepseek": "DEEPSEEK",
    "fireworks": "FIREWORKS",
    "gemini": "GEMINI",
    "google": "GEMINI",
    "moonshotai": "MOONSHOTAI",
    "openrouter": "OPENROUTER",
    "together": "TOGETHER",
}
_OTHER_KEYS = {"AWS": ["AWS_BEARER_TOKEN_BEDROCK"], "GEMINI": ["GEMINI_API_KEY", "GOOGLE_API_KEY"]}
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
    # From its table, in dollars for a million tokens.
    input_price: float | None = None
    cached_input_price: float = 0
    output_price: float = 0

    @property
    def sdk(self) -> Literal["anthropic", "openai"]:
        is_claude = self.provider == "bedrock" and self.model.startswith("anthropic.")
        return "anthropic" if is_claude or self.provider == "anthropic" else "openai"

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
        endpoint = Endpoint(name, None, table.name, url, table.api_key_env, key, table.context_tokens)
        if (prices := table.prices) is None:
            return endpoint
        cached = prices.input if prices.cached_input is None else prices.cached_input
        return replace(
            endpoint, input_price=prices.input, cached_input_price=cached, output_price=prices.output
        )
    provider, _, model = name.partition(":")
    variables = _key_variables(PROVIDERS[provider])
    variable = next((each for each in variables if environ.get(each, "").strip()), variables[0])
    key = _key(name, variable, environ)
    return Endpoint(name, provider, model, _base_url(provider, model, environ), variable, key)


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
    return named | {each for prefix in PROVIDERS.values() for each in _key_variables(prefix)}


def model_keys(settings: Settings) -> list[str]:
    keys = (os.environ.get(name, "").strip() for name in key_variables(settings))
    return [key for key in keys if len(key) >= _SHORTEST_SECRET]


def _key_variables(prefix: str) -> list[str]:
    return _OTHER_KEYS.get(prefix, [f"{prefix}_API_KEY"])


def _base_url(provider: str, model: str, environ: Mapping[str, str]) -> str | None:
    """None leaves it to the library."""

    def given(variable: str) -> str | None:
        return _url(environ[variable], variable) if environ.get(variable) else None

    match prefix := PROVIDERS[provider]:
        case "OPENAI" | "ANTHROPIC":
            return given(f"{prefix}_BASE_URL")
        case "GEMINI":
            origin = given("GOOGLE_GEMINI_BASE_URL") or "https://generativelanguage.googleapis.com"
            return f"{origin.rstrip('/')}/v1beta/openai"
        case "AZURE_OPENAI":
            if (resource := given("AZURE_OPENAI_ENDPOINT")) is None:
                raise Fault(
                    "An Azure model needs AZURE_OPENAI_ENDPOINT, such as https://RESOURCE.openai.azure.com. "
                    "Set it where the service starts, and restart it."
                )
            return f"{re.sub(r'(?<!/)/openai(/.*)?$', '', resource).rstrip('/')}/openai/v1"
        case "AWS":
            origin = given("AWS_ENDPOINT_URL_BEDROCK_MANTLE") or _bedrock_origin(environ)
            return origin.rstrip("/") + _bedrock_path(model)
    return None


def _bedrock_origin(environ: Mapping[str, str]) -> str:
    region = (environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION") or "").strip()
    if not re.fullmatch(r"[a-z0-9-]+", region):
        raise Fault(
            "A Bedrock model needs AWS_REGION, such as us-east-1. "
            "Set it where the service starts, and restart it."
        )
    return f"https://bedrock-mantle.{region}.api.aws"


def _bedrock_path(model: str) -> str:
    if model.startswith("anthropic."):
        return "/anthropic"
    return "/openai/v1" if re.match(r"openai\.(?!gpt-oss)", model) else "/v1"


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
