"""Structured logs on standard error: JSON lines, or readable ones on a terminal. Secrets are blanked."""

import logging
import os
import sys
from urllib.parse import urlsplit

import structlog

from app.core.text import redact, secret_values
from app.settings import Settings


def configure_logs(settings: Settings, part: str) -> None:
    passwords = [urlsplit(url or "").password for url in (settings.redis_url, settings.database_url)]
    own = [each for each in (settings.effective_token, *passwords) if each and len(each) >= 8]
    secrets = [*own, *secret_values(os.environ)]
    render = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    enrich: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
        lambda logger, level, event: redact(str(render(logger, level, {**event, "part": part})), secrets),
    ]
    structlog.configure(
        enrich,
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    libraries = logging.StreamHandler()
    strip = structlog.stdlib.ProcessorFormatter.remove_processors_meta
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(processors=[strip, *enrich]))
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
