"""How long a step waits out an outage, and when it gives up."""

from dataclasses import dataclass

from app.core.failures import Fault, Outage, Unreachable

LONGEST_BACK_OFF_S = 300.0
LONGEST_RECONNECT_S = 5.0


@dataclass(frozen=True, slots=True)
class Wait:
    until: float = 0.0
    reason: str = ""
    tries: int = 0
    waited_s: float = 0.0
    unreachable_s: float = 0.0
    for_slot: bool = False  # it then has no set end, and `until` is when it began


def wait_out(
    outage: Outage, last: Wait | None, now: float, max_wait_s: float, max_unreachable_s: float
) -> Wait:
    """The next wait. Raises Fault once waiting has been given its chance."""
    last = last or Wait()
    back_off = min(2.0 ** min(last.tries, 16), LONGEST_BACK_OFF_S)
    if outage.until and outage.until > now + LONGEST_BACK_OFF_S:
        # A far reset, such as a weekly quota's, is waited for however far it is.
        return Wait(outage.until, str(outage), 0, last.waited_s)
    if last.waited_s >= max_wait_s:
        raise Fault(f"{outage} (Gave up after waiting {last.waited_s:.0f} s; the limit is max_wait_s.)")
    if isinstance(outage, Unreachable):
        if last.unreachable_s >= max_unreachable_s:
            raise Fault(f"{outage} (Still so after {max_unreachable_s:g} s.)")
        delay = min(back_off, LONGEST_RECONNECT_S, max_unreachable_s - last.unreachable_s)
        spent = delay + outage.lost_s
        return Wait(
            now + delay, str(outage), last.tries + 1, last.waited_s + spent, last.unreachable_s + spent
        )
    stated = outage.until and outage.until > now and outage.until - now
    delay = stated or min(back_off, max_wait_s - last.waited_s)
    return Wait(now + delay, str(outage), last.tries + 1, last.waited_s + delay + outage.lost_s)
