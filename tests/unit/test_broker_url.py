import ssl

import pytest

from app.server.celery_app import make_celery


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("redis://me:p%2Fw@localhost:7000?db=3&socket_timeout=9", ("me", "p/w", "localhost", "3")),
        ("unix:///run/redis.sock?db=2", (None, None, "socket:///run/redis.sock?virtual_host=2", "/")),
    ],
)
def test_celery_is_sent_to_the_same_database_as_our_scripts(url, expected):
    broker = make_celery(url).connection_for_read()
    assert (
        broker.userid,
        broker.password,
        broker.hostname,
        broker.virtual_host,
    ) == expected


def test_a_tls_servers_certificate_is_checked():
    assert make_celery("rediss://:pw@localhost").connection_for_read().ssl == {
        "ssl_cert_reqs": ssl.CERT_REQUIRED
    }
