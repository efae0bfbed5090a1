import asyncio

import pytest

from app.agents.builtin.program import _hosts as builtin_hosts
from app.core.failures import Fault
from app.core.hosts import Host, hosts_of_settings, hosts_of_urls, parse_host
from app.llm.endpoint import PROVIDERS, find_endpoint
from app.sandbox.bubblewrap import dns
from app.sandbox.network.local import is_private
from app.sandbox.network.upstream import Upstream
from app.sandbox.toolchains.proxies import toolchains_proxies
from app.settings import AgentTable, Settings


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (" Docs.Example.COM. ", "docs.example.com"),
        ("*.example.com:8443", "*.example.com:8443"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("127.0.0.1:5432", "localhost:5432"),
        ("[::1]:5432", "localhost:5432"),
        ("[::ffff:10.0.0.1]", "10.0.0.1"),
        ("[2001:DB8::1]:443", "[2001:db8::1]:443"),
        ("my_db:5432", "my_db:5432"),
    ],
)
def test_a_host_has_one_spelling(given, read):
    assert str(parse_host(given)) == read


@pytest.mark.parametrize(
    "given",
    [
        *(
            "",
            "*",
            "*.",
            "a.*.com",
            "*example.com",
            "a..com",
            "-a.com",
            "a b",
            "a,b",
            "a\nb",
            "a" * 64,
            ":80",
        ),
        *("a:", "a:0", "a:65536", "a:http", "a:٨٠", "::1", "[a]", "[::1", "5432", "0x7f.1", "1.2.3.256"),
        *("https://example.com", "example.com/path", "10.0.0.0/8"),
    ],
)
def test_a_malformed_host_is_refused(given):
    with pytest.raises(ValueError, match=r"is not a host|no scheme"):
        parse_host(given)


def test_a_password_in_a_malformed_host_is_not_repeated():
    with pytest.raises(ValueError, match="no scheme") as refusal:
        parse_host("me:hush@example.com")
    assert "hush" not in str(refusal.value)


def test_a_malformed_host_in_an_agents_table_is_refused():
    with pytest.raises(ValueError, match="is not a host"):
        AgentTable(command=["agent"], network=["a b"])


@pytest.mark.parametrize(
    ("name", "port", "covered"),
    [
        ("a.example.com", 443, True),
        ("a.b.example.com", 80, True),
        ("a.example.com", 22, False),
        ("example.com", 443, False),
        ("badexample.com", 443, False),
    ],
)
def test_a_domain_covers_the_web_ports_of_the_names_below_it(name, port, covered):
    assert parse_host("*.example.com").covers(name, port) is covered


def test_a_url_opens_only_its_own_port():
    text = (
        '"https://a.test/v1", postgresql+psycopg://me:p@ss@db.test/x --url=http://[::1]:81 file:///etc s3://b'
    )
    assert list(map(str, hosts_of_urls(text))) == ["a.test:443", "db.test:5432", "localhost:81"]


def test_a_proxy_in_settings_is_no_destination():
    settings = {"env": {"HTTPS_PROXY": "http://p.test:3128", "GOPROXY": "https://go.test"}, "n": [1, None]}
    assert hosts_of_settings(settings) == (Host("go.test", 443),)


@pytest.mark.parametrize(
    "address",
    [
        *("10.1.2.3", "172.31.0.1", "192.168.0.1", "100.64.0.1", "127.0.0.2", "0.0.0.0", "169.254.0.1"),
        *("::1", "fd00::1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_a_private_address_is_known_in_every_form(address):
    assert is_private(address)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_built_in_agent_can_reach_each_provider(provider, tmp_path):
    environ = {f"{PROVIDERS[provider]}_API_KEY": "key", "AWS_BEARER_TOKEN_BEDROCK": "key"}
    environ |= {"AWS_REGION": "us-east-1", "AZURE_OPENAI_ENDPOINT": "https://mine.test"}
    hosts = builtin_hosts(find_endpoint(Settings(home=tmp_path), f"{provider}:model", environ))
    assert hosts.named or hosts.public


@pytest.mark.parametrize(
    ("name", "direct"),
    [
        ("corp.test", True),
        ("a.corp.test", True),
        ("notcorp.test", False),
        ("10.1.1.1", True),
        ("localhost", True),
    ],
)
def test_no_proxy_exempts_domains_and_networks(name, direct):
    upstream = Upstream({"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": ".corp.test, 10.0.0.0/8"})
    assert (upstream.proxy_for(name, 443) is None) is direct


def test_a_malformed_proxy_is_named_without_its_password():
    with pytest.raises(Fault, match="HTTPS_PROXY must look like") as fault:
        Upstream({"HTTPS_PROXY": "ftp://me:hush@proxy.test"})
    assert "hush" not in str(fault.value)


def test_javas_and_mavens_proxies_are_found(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".m2").mkdir()
    (tmp_path / ".m2/settings.xml").write_text(
        "<!-- <proxy><host>old.test</host></proxy> --><proxy><host>m.test</host><port>81</port></proxy>"
    )
    java = "-Dhttps.proxyHost=j.test -Dhttps.proxyPort=82 -Dhttps.proxyUser=me -Dhttps.proxyPassword=p/w"
    found = {url for url in toolchains_proxies({"JAVA_TOOL_OPTIONS": java}) if ".test" in url}
    assert found == {"http://m.test:81", "http://me:p%2Fw@j.test:82"}


@pytest.mark.parametrize("query", [b"", bytes(12), bytes(12) + b"\x05ab", bytes(12) + b"\x01\xff\0\0\1\0\1"])
def test_what_is_no_dns_query_gets_no_answer(query):
    assert asyncio.run(dns.answer(query, None)) is None
