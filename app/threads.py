"""Background threads that last as long as their process, whatever their work raises."""

import threading
import time
from collections.abc import Callable

import structlog

from app.core.failures import Unavailable

log = structlog.get_logger()


def repeat_in_thread(job: str, one_pass: Callable[[], None], pause_s: float) -> None:
    """Call `one_pass` for ever, with a pause after each call. An outage is logged once, a bug each time."""

    def repeat() -> None:
        failing = False
        while True:
            try:
                one_pass()
                failing = False
            except Unavailable as outage:
                if not failing:
                    log.warning("outage", job=job, cause=str(outage))
                failing = True
            except Exception:
                log.exception("pass_failed", job=job)
            if pause_s:
                time.sleep(pause_s)

    threading.Thread(target=repeat, name=job, daemon=True).start()
