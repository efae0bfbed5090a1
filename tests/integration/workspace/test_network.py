"""The gate, against servers in a private network namespace. Only the resolver is scripted."""

import hashlib
import os
import shlex
import shutil
import socket
import sys
import threading
from contextlib import ExitStack

import pytest

from app.core.failures import Fault, Invalid
from app.core.hosts import Hosts, parse_hosts
from app.workspace.admission import admit
from scripts.install_programs import postgres_folder
from tests.integration.workspace.project import (
    each_back_end,  # noqa: F401
    only_bubblewrap,
    write,
)
from tests.support.island import PRIVATE, PUBLIC, Tcp, Udp, island, read_head, relay, web_page
from tests.support.servers import Postgres
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs network namespaces")
GET = "curl -sS -m 20"


@pytest.fixture
def lookups(monkeypatch):
    """The names that the gate has resolved. Each is public, unless the test says otherwise."""

    class Lookups(list):
        private = ()

    asked, real = Lookups(), socket.getaddrinfo

    def resolve(name, *rest, **options):
        if not name[0].isdigit():
            asked.append(name)
            name = PRIVATE if name in asked.private else PUBLIC
        return real(name, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


@pytest.fixture
def serve(lookups, monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with island(), ExitStack() as servers:
        yield servers.enter_context


@pytest.fixture
def web(serve):
    return serve(Tcp(web_page, 80))


@pytest.fixture
def box(plain, serve):
    """With no package manager on PATH, so that none is asked for its registry."""
    (tools := plain.root.parent / "tools/bin").mkdir(parents=True)
    for name in ("curl", "sh", "env", "sha256sum"):
        (tools / name).symlink_to(shutil.which(name, path=os.defpath))
    (tools / "python").symlink_to(os.path.realpath(sys.executable))
    return plain.using(env={"PATH": str(tools)})


def python(code):
    return f"python -ISc {shlex.quote(f'import socket; {code}')}"


def with_variables(project, **env):
    return project.using(env=project.options.env | env)


@pytest.mark.parametrize("named", ["docs.test", "DOCS.test:80", "*.test", "all"])
def test_a_named_host_is_reached(box, web, named):
    url = f"http://{PUBLIC}" if named == "all" else "http://docs.test"
    assert box.using(network=(named,)).check(f"{GET} {url}").output == "hello"


def test_an_unnamed_host_gets_nothing_and_is_named_with_its_flag(box, web, lookups):
    result = box.using(network=("docs.test",)).check(f"{GET} -f http://other.test")
    assert not result.passed
    assert "--net other.test" in result.output
    assert (web.connections, lookups) == (0, [])


def test_another_port_of_a_named_host_gets_nothing(box, web, serve):
    other = serve(Tcp(web_page, 8080))
    result = box.using(network=("docs.test",)).check(f"{GET} http://docs.test:8080")
    assert "--net docs.test:8080" in result.output
    assert (web.connections, other.connections) == (0, 0)


def test_a_named_hosts_address_opens_nothing(box, web):
    result = box.using(network=("docs.test",)).check(f"{GET} http://{PUBLIC}")
    assert f"--net {PUBLIC}" in result.output
    assert web.connections == 0


def test_udp_and_dns_get_nothing_out(box, web, serve, lookups):
    servers = [serve(Udp(lambda _: None, port)) for port in (53, 80)]
    send = "socket.socket(type=socket.SOCK_DGRAM).sendto(b'secret', ('{}', {}))"
    attempts = [send.format(at, it.port) for it in servers for at in (PUBLIC, "127.0.0.1", "docs.test")]
    script = "; ".join(map(python, [*attempts, "socket.gethostbyname('secret.other.test')"]))
    result = box.using(network=("docs.test", "localhost:80")).check(f"{script}; {GET} http://docs.test")
    assert "hello" in result.output
    assert ([each.heard for each in servers], lookups) == ([[], []], ["docs.test"])


def test_a_default_host_is_reached(box, web):
    assert box.check(f"{GET} http://github.com").output == "hello"


def test_a_default_host_with_a_private_address_is_refused_until_it_is_named(box, web, lookups):
    lookups.private = ["github.com"]
    refused = box.check(f"{GET} http://github.com").output
    assert "private address. To allow it, pass `--net github.com" in refused
    assert web.connections == 0
    assert box.using(network=("github.com",)).check(f"{GET} http://github.com").output == "hello"


def test_the_users_own_registry_may_be_private(box, serve, lookups, home):
    mirror, lookups.private = serve(Tcp(web_page)), ["mirror.test"]
    write(home, {".npmrc": f"registry=http://mirror.test:{mirror.port}/\n"})
    assert box.check(f"{GET} http://mirror.test:{mirror.port}").output == "hello"


def test_a_lock_files_registry_is_reached_on_its_own_port(box, serve):
    url = f"http://mirror.test:{serve(Tcp(web_page)).port}/a.tgz"
    write(box.root, {"package-lock.json": f'{{"packages": {{"a": {{"resolved": "{url}"}}}}}}'})
    assert box.check(f"{GET} {url}").output == "hello"


def test_a_url_in_the_sessions_variables_is_reached(box, serve):
    project = with_variables(box, API=f"http://127.0.0.1:{serve(Tcp(web_page)).port}/v1")
    assert project.check(f"{GET} $API").output == "hello"


def test_an_agents_hosts_are_not_open_to_checks(box, web):
    assert box.agent(f"{GET} http://model.test", hosts=Hosts(public=parse_hosts("model.test"))) == "hello"
    assert "--net model.test" in box.check(f"{GET} http://model.test").output


def test_an_agents_telemetry_is_refused_without_a_word(box, web):
    told = []
    hosts = Hosts(quiet=parse_hosts("stats.test"))
    box.agent(f"{GET} http://stats.test; {GET} http://other.test", hosts=hosts, on_blocked=told.append)
    assert ([str(each.host) for each in told], web.connections) == (["other.test"], 0)


def test_an_unnamed_port_of_this_machine_gets_nothing(box, serve):
    server = serve(Tcp(web_page))
    box.check(f"{GET} http://127.0.0.1:{server.port}; {GET} --noproxy '' http://localhost:{server.port}")
    assert server.connections == 0


@only_bubblewrap
def test_an_unnamed_port_of_this_machine_is_named_with_its_flag(box, serve):
    port = serve(Tcp(web_page)).port
    assert f"--net localhost:{port}" in box.check(f"{GET} http://127.0.0.1:{port}").output


@pytest.mark.parametrize("network", [(), ("localhost:8123",)])
def test_a_program_reaches_its_own_server(box, network):
    code = "early = socket.socket().connect_ex(('127.0.0.1', 8123)); s = socket.create_server(('', 8123)); "
    code += "socket.create_connection(('localhost', 8123)); s.accept(); print(bool(early))"
    assert box.using(network=network).check(python(code)).output == "True\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("back_end", "host"),
    [*(("bubblewrap", it) for it in ("localhost", "db.test", PRIVATE)), ("sandbox-runtime", "127.0.0.1")],
    indirect=["back_end"],
)
def test_a_named_port_carries_postgresqls_protocol(box, serve, tmp_path_factory, host):
    database = serve(Postgres(tmp_path_factory.mktemp("postgres")))

    def forward(connection, _heard):
        relay(connection, socket.create_connection(("127.0.0.1", database.port)))

    port = database.port if host in ("localhost", "127.0.0.1") else serve(Tcp(forward)).port
    url = database.url().replace(f"127.0.0.1:{database.port}", f"{host}:{port}")
    ask = f"{postgres_folder()}/psql {url} -Atc 'select 6 * 7'"
    assert box.using(network=(f"{host}:{port}",)).check(ask).output == "42\n"


def test_a_large_reply_arrives_whole_after_the_request_has_ended(box, serve):
    content = bytes(range(256)) * 2**15

    def after_the_end(connection, _heard):
        connection.makefile("rb").read()
        connection.sendall(content)

    port = serve(Tcp(after_the_end)).port
    code = f"import sys; s = socket.create_connection(('127.0.0.1', {port})); s.shutdown(1); "
    code += "sys.stdout.buffer.write(s.makefile('rb').read())"
    output = box.using(network=(f"localhost:{port}",)).check(f"{python(code)} | sha256sum").output
    assert output.split()[0] == hashlib.sha256(content).hexdigest()


@pytest.fixture
def proxy(serve, monkeypatch):
    """The user's own. It answers for every host."""

    def answer(connection, heard):
        heard.append(head := read_head(connection))
        if head.startswith("CONNECT"):
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            read_head(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\nConnection: close\r\n\r\nproxied")

    server = serve(Tcp(answer))
    for name in ("http_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://me:hush@proxy.test:{server.port}")
    monkeypatch.setenv("no_proxy", ".direct.test")
    return server


@pytest.mark.parametrize("how", ["", "--proxytunnel"])
def test_the_gate_goes_through_the_users_proxy(box, proxy, how):
    assert box.using(network=("docs.test",)).check(f"{GET} {how} http://docs.test/a").output == "proxied"
    assert "Basic bWU6aHVzaA==" in proxy.heard[0]


@only_bubblewrap
@pytest.mark.parametrize("named_in", ["JAVA_TOOL_OPTIONS", ".npmrc", ".m2/settings.xml"])
def test_the_gate_stands_in_for_a_toolchains_own_proxy(box, proxy, home, monkeypatch, named_in):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    java = {"Host": "proxy.test", "Port": proxy.port, "User": "me", "Password": "hush"}
    maven = (
        f"<host>proxy.test</host><port>{proxy.port}</port><username>me</username><password>hush</password>"
    )
    files = {
        ".npmrc": f"https-proxy=http://me:hush@proxy.test:{proxy.port}",
        ".m2/settings.xml": f"<settings><proxies><proxy>{maven}</proxy></proxies></settings>",
    }
    if named_in in files:
        write(home, {named_in: files[named_in]})
    else:
        monkeypatch.setenv(named_in, " ".join(f"-Dhttp.proxy{key}={value}" for key, value in java.items()))
    script = f"env; {GET} --proxy proxy.test:{proxy.port} http://docs.test http://other.test"
    output = box.using(network=("docs.test",)).check(script).output
    assert ("proxied" in output, "--net other.test" in output, "hush" in output) == (True, True, False)
    assert ["Basic bWU6aHVzaA==" in each for each in proxy.heard] == [True]


@only_bubblewrap
def test_a_program_that_knows_no_proxy_goes_through_it_too(box, proxy):
    assert (
        box.using(network=("docs.test",)).check(f"{GET} --noproxy '*' http://docs.test").output == "proxied"
    )


def test_the_proxys_password_stays_outside(box, proxy):
    assert "hush" not in box.check("env").output


def test_no_proxy_is_obeyed(box, web, proxy):
    assert box.using(network=("a.direct.test",)).check(f"{GET} http://a.direct.test").output == "hello"


@pytest.mark.parametrize("how", ["", "--proxytunnel"])
def test_the_users_proxy_is_no_way_round_the_gate(box, proxy, how):
    project = box.using(network=(f"proxy.test:{proxy.port}",))
    output = project.check(
        f"{GET} {how} http://other.test; {GET} {how} http://proxy.test:{proxy.port}"
    ).output
    assert "--net other.test" in output
    assert proxy.connections == 0


def test_a_second_request_cannot_follow_an_allowed_one_to_the_proxy(box, serve, monkeypatch):
    def take_all(connection, heard):
        heard.append(read_head(connection))
        connection.shutdown(socket.SHUT_WR)
        heard.append(connection.makefile().read())

    server = serve(Tcp(take_all))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.port}")
    two = "".join(f"GET http://{it}/ HTTP/1.1\r\nHost: {it}\r\n\r\n" for it in ("docs.test", "other.test"))
    code = "import os; at = os.environ['http_proxy'].rpartition('@')[2].removeprefix('http://').split(':'); "
    code += f"s = socket.create_connection(at); s.sendall({two.encode()!r}); s.recv(1)"
    box.using(network=("docs.test",)).check(python(code))
    eventually(lambda: len(server.heard) == 2)
    assert "other.test" not in "".join(server.heard)


def test_nothing_runs_if_the_gate_gets_no_thread(box, monkeypatch):
    def start(thread, real=threading.Thread.start):
        if thread.name == "gate":
            raise RuntimeError("can't start new thread")
        real(thread)

    monkeypatch.setattr(threading.Thread, "start", start)
    assert "network gate cannot start" in box.check(": > ran").output
    assert not (box.root / "ran").exists()


@only_bubblewrap
def test_nothing_runs_if_the_gate_gets_no_sockets(box, monkeypatch):
    monkeypatch.setattr("app.sandbox.bubblewrap.network._OWN_ADDRESS", "no address")
    with pytest.raises(Fault, match="network gate cannot start"):
        box.check(": > ran")
    assert not (box.root / "ran").exists()


@only_bubblewrap
def test_a_malformed_host_is_refused_when_the_session_is_made(plain):
    with pytest.raises(Invalid, match="A port is a number") as refusal:
        admit(plain.settings, plain.using(network=("docs.test:http",)).options)
    assert refusal.value.field == "network"
