"""The values that nothing stored or shown for a session may hold."""

import os
from collections.abc import Callable
from functools import cache

from app.core.options import SessionOptions
from app.core.text import clean, redact, secret_values


def secrets_of(options: SessionOptions) -> list[str]:
    return [*secret_values(options.env), *_service_secrets()]


def made_safe(options: SessionOptions) -> Callable[[str], str]:
    """Makes a text of this session's fit to be stored and shown."""
    secrets = secrets_of(options)
    return lambda text: redact(clean(text), secrets)


@cache
def _service_secrets() -> list[str]:
    return secret_values(os.environ)
