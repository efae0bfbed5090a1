import pytest

from app.core.failures import Fault, Outage, Unreachable
from app.core.waiting import wait_out


def waits(outage):
    now, wait, delays = 0.0, None, []
    with pytest.raises(Fault, match=str(outage)):  # noqa: PT012
        while True:
            wait = wait_out(outage, wait, now, max_wait_s=3600, max_unreachable_s=30)
            delays.append(wait.until - now)
            now = wait.until
    return delays


def test_an_outage_is_waited_out_with_back_off_until_the_limit():
    delays = waits(Outage("overloaded"))
    assert (delays[:4], max(delays), sum(delays)) == ([1, 2, 4, 8], 300, 3600)


def test_time_spent_on_requests_that_time_out_counts_towards_the_limit():
    assert len(waits(Outage("timed out", lost_s=600))) == 6


def test_a_refused_connection_is_given_up_on_early():
    assert sum(waits(Unreachable("refused"))) == 30


def test_a_stated_reset_is_waited_for_however_far_it_is():
    assert waits(Outage("weekly quota", until=500_000))[0] == 500_000
