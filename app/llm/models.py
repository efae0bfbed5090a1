"""Models on pydantic-ai, which takes seconds to import: import this only to ask one."""

from dataclasses import replace
from typing import Any

import httpx2
from pydantic_ai.messages import (
    ModelResponse,
)
from pydantic_ai.models import Model, infer_model
from pydantic_ai.profiles import ModelProfile, merge_profile
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings

from app.core.usage import UNKNOWN_USAGE, Usage
from app.llm.endpoint import CONNECT_TIMEOUT_S, REPLY_TIMEOUT_S, Endpoint

SETTINGS = ModelSettings(cache=True)
CUT_OFF = ("length", "content_filter")  # the finish reasons of a reply that is not whole
# pydantic-ai would take a mention of <think> anywhere for reasoning. `core/verdicts.py` reads the real ones.
_RAW_TEXT = ModelProfile(thinking_tags=("<\0>", "</\0>"))
# Google bills the tokens of its reasoning, and leaves them out of `completion_tokens`.
_GEMINI = OpenAIModelProfile(supports_thinking=True, openai_chat_completion_tokens_omit_reasoning=True)
# The price library's name for a provider that is reached through another's SDK.
_PRICED_AS = {"gemini": "google", "google": "google", "bedrock": "aws", "azure": "azure"}
TIMEOUT = httpx2.Timeout(REPLY_TIMEOUT_S, connect=CONNECT_TIMEOUT_S)
# Every worker thread may be asking at once, and a cycle's reviews are a whole run apart.
LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=60)


def connect(endpoint: Endpoint, raw_text: bool = False) -> Model:
    """Imports only the SDK that this model needs. The SDK never retries: waiting is the supervisor's job."""
    http = httpx2.AsyncClient(timeout=TIMEOUT, limits=LIMITS)
    profile = _RAW_TEXT if raw_text else None
    if endpoint.provider == "bedrock" and endpoint.sdk == "anthropic":
        return _claude_on_bedrock(endpoint, http, profile)
    if endpoint.provider in ("gemini", "google"):
        return _compatible(endpoint, http, merge_profile(_GEMINI, profile))
    if endpoint.provider in (None, "bedrock"):
        return _compatible(endpoint, http, profile)
    parameter = "azure_endpoint" if endpoint.provider == "azure" else "base_url"
    address = {parameter: endpoint.base_url} if endpoint.base_url else {}
    provider_class: Any = infer_provider_class(endpoint.provider)
    provider = provider_class(api_key=endpoint.key, http_client=http, **address)
    provider.client.max_retries = 0
    model = infer_model(endpoint.label, lambda _: provider)
    kind: Any = type(model)
    return kind(model.model_name, provider=provider, profile=profile) if profile else model


def _compatible(endpoint: Endpoint, http: httpx2.AsyncClient, profile: ModelProfile | None) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    # Given no key, the SDK would send OPENAI_API_KEY to this other server; likewise the account's ids.
    key = endpoint.key or "none"
    client = AsyncOpenAI(base_url=endpoint.base_url, api_key=key, max_retries=0, http_client=http)
    client.organization = client.project = None
    return OpenAIChatModel(
        endpoint.model, provider=OpenAICompatibleProvider("compatible", openai_client=client), profile=profile
    )


def _claude_on_bedrock(endpoint: Endpoint, http: httpx2.AsyncClient, profile: ModelProfile | None) -> Model:
    from anthropic import AsyncAnthropicBedrockMantle
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropicBedrockMantle(
        base_url=endpoint.base_url, api_key=endpoint.key, max_retries=0, http_client=http
    )
    return AnthropicModel(
        endpoint.model, provider=AnthropicProvider(anthropic_client=client), profile=profile
    )


def usage_of(response: ModelResponse, endpoint: Endpoint) -> Usage:
    spent = response.usage
    if spent.unmeasured_requests or not spent.input_tokens:
        return UNKNOWN_USAGE
    return Usage(spent.input_tokens, spent.output_tokens, _cost(response, endpoint))


def _cost(response: ModelResponse, endpoint: Endpoint) -> float | None:
    spent = response.usage
    if endpoint.input_price is not None:
        cached = spent.cache_read_tokens
        read = (spent.input_tokens - cached) * endpoint.input_price + cached * endpoint.cached_input_price
        return (read + spent.output_tokens * endpoint.output_price) / 1_000_000
    try:
        if seller := _PRICED_AS.get(endpoint.provider or ""):
            return float(replace(response, pricing_provider=seller).cost().total_price)
        return float(response.cost().total_price if spent.cost is None else spent.cost)
    except LookupError, ValueError:
        return None
