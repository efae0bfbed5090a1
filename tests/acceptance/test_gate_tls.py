"""Each real agent finishes a turn through the gate, over TLS, in a network that holds only our servers."""

import asyncio
import socket
import ssl
import subprocess

import pytest

from app.sandbox.bubblewrap import dns
from tests.integration.workspace.project import each_back_end  # noqa: F401
from tests.support.island import PUBLIC, Tcp, Udp, island, relay
from tests.support.model_server import ModelServer, in_order
from tests.support.real_agents import is_side_call, offline, real_agent
from tests.support.service import AUTOPILOT, Service
from tests.support.waiting import eventually

# Claude Code is given no address, so it goes by its default. The others' settings name theirs.
HOSTS = {"claude": "api.anthropic.com", "codex": "model.test", "opencode": "model.test"}
WITH_RESOLVER = ("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"')


def certified(folder, host):
    """The authority's certificate, and a server's context with one that it has signed."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    leaf = f"-addext subjectAltName=DNS:{host} -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key"
    script = f"""{new} -subj /CN=tests -keyout ca.key -out ca.pem
        {new} -subj /CN={host} {leaf} -keyout key -out pem"""
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "pem", folder / "key")
    return folder / "ca.pem", context


@pytest.mark.real_agent
@pytest.mark.timeout(400)
@pytest.mark.parametrize("agent", HOSTS)
def test_a_real_agent_finishes_a_turn(agent, back_end, tmp_path):
    authority, context = certified(tmp_path, host := HOSTS[agent])
    (resolver := tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\n")

    async def address_of(name):
        return PUBLIC if name == host else None

    def to_provider(connection, _heard):
        relay(connection, socket.create_connection(provider.server_address))

    with offline(agent), island(), ModelServer(lambda _: "ALL_CLEAR") as reviewer:
        real = real_agent(agent, tmp_path / "agent", f"https://{host}")
        steps = in_order(real.shell("echo done > result.txt"), "It is done.")
        provider = ModelServer(lambda request: "A title" if is_side_call(request) else steps(request))
        provider.socket = context.wrap_socket(
            provider.socket, server_side=True, do_handshake_on_connect=False
        )
        unset = ("HTTPS_PROXY", "https_proxy", "ANTHROPIC_BASE_URL")
        environ = {name: value for name, value in real.environ.items() if name not in unset}
        environ |= dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(authority))
        environ["AUTOPILOT_SANDBOX"] = back_end
        with (
            provider,
            Tcp(to_provider, 443),
            Udp(lambda query: asyncio.run(dns.answer(query, address_of)), 53, "127.0.0.1"),
            Service(
                tmp_path, reviewer, environ=environ, command=(*WITH_RESOLVER, resolver, AUTOPILOT)
            ) as service,
        ):
            turn = (session := service.session(**real.options)).send()
            eventually(lambda: session.frames("turn_finished"), timeout=240)
            turn = service.finished(turn)

    assert turn["outcome"] == "done", turn
    assert (session.folder / "result.txt").read_text() == "done\n"
    assert [each for each in turn["doubts"] if each["kind"] == "blocked"] == []
