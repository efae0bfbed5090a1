"""Models on pydantic-ai, which takes seconds to import: import this only to ask one."""

from collections.abc import Sequence
from typing import Any

import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ModelEmptyResponseError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings

from app.core.digest import Message
from app.core.text import clean
from app.core.usage import UNKNOWN_USAGE, Usage
from app.llm.endpoint import CONNECT_TIMEOUT_S, REPLY_TIMEOUT_S, Endpoint
from app.llm.errors import explain

SETTINGS = ModelSettings(cache=True)
TIMEOUT = httpx2.Timeout(REPLY_TIMEOUT_S, connect=CONNECT_TIMEOUT_S)
# Every worker thread may be asking at once, and a cycle's reviews are a whole run apart.
LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=60)


def connect(endpoint: Endpoint) -> Model:
    """Imports only the SDK that this model needs. The SDK never retries: waiting is the supervisor's job."""
    http = httpx2.AsyncClient(timeout=TIMEOUT, limits=LIMITS)
    if endpoint.provider is None:
        return _compatible(endpoint, http)
    address = {"base_url": endpoint.base_url} if endpoint.base_url else {}
    provider_class: Any = infer_provider_class(endpoint.provider)
    provider = provider_class(api_key=endpoint.key, http_client=http, **address)
    provider.client.max_retries = 0
    return infer_model(endpoint.label, lambda _: provider)


def _compatible(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    # Given no key, the SDK would send OPENAI_API_KEY to this other server; likewise the account's ids.
    key = endpoint.key or "none"
    client = AsyncOpenAI(base_url=endpoint.base_url, api_key=key, max_retries=0, http_client=http)
    client.organization = client.project = None
    return OpenAIChatModel(
        endpoint.model, provider=OpenAICompatibleProvider("compatible", openai_client=client)
    )


async def complete(
    model: Model, endpoint: Endpoint, instructions: str, messages: Sequence[Message]
) -> tuple[str, Usage]:
    history: list[ModelMessage] = [ModelRequest([SystemPromptPart(clean(instructions))])]
    for message in messages:
        text = clean(message.text) or "(empty)"  # providers refuse an empty message
        is_user = message.role == "user"
        history.append(ModelRequest([UserPromptPart(text)]) if is_user else ModelResponse([TextPart(text)]))
    try:
        response = await model_request(model, history, model_settings=SETTINGS)
    except ModelEmptyResponseError:
        return "", UNKNOWN_USAGE
    except Exception as error:
        raise explain(error, endpoint) from None  # the original may quote the key
    return clean(response.text or ""), usage_of(response)


def usage_of(response: ModelResponse) -> Usage:
    spent = response.usage
    if spent.unmeasured_requests or not spent.input_tokens:
        return UNKNOWN_USAGE
    try:
        cost = float(response.cost().total_price if spent.cost is None else spent.cost)
    except LookupError, ValueError:
        cost = None
    return Usage(spent.input_tokens, spent.output_tokens, cost)
