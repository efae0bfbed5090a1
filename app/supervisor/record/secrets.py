"""The values that nothing stored or shown for a session may hold."""

import os
from functools import cache

from app.core.options import SessionOptions
from app.core.text import secret_values


def secrets_of(options: SessionOptions) -> list[str]:
    return [*secret_values(options.env), *_service_secrets()]


@cache
def _service_secrets() -> list[str]:
    return secret_values(os.environ)
