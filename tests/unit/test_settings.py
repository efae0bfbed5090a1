import pytest

from app.core.failures import Fault
from app.settings import load_settings


@pytest.fixture
def load(tmp_path):
    def load(content=b"", **variables):
        (tmp_path / "autopilot.toml").write_bytes(content)
        return load_settings({"AUTOPILOT_HOME": str(tmp_path), **variables})

    return load


def test_a_file_saved_on_windows_reads_the_same(load):
    text = 'model = "café"\n[agents.mine]\ncommand = ["a"]\n'
    assert load(text.replace("\n", "\r\n").encode("utf-8-sig")) == load(text.encode())


def test_variables_override_the_file(load):
    settings = load(b'model = "one"\nport = 1', AUTOPILOT_MODEL="two", AUTOPILOT_POOLS="a, b")
    assert (settings.model, settings.port, settings.pools) == ("two", 1, ["a", "b"])


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b'modle = "a"', "unknown key 'modle'; did you mean 'model'"),
        (b'Sandbox = "none"', "did you mean 'sandbox'"),
        (b'[models.a]\nbaseurl = "x"', "models.a: unknown key 'baseurl'; did you mean 'base_url'"),
        (b"workers = 0", "workers: Input should be greater than 0"),
        (b"model = ", "line 1|end of document"),
        ('model = "a"'.encode("utf-16"), "not UTF-8"),
        (
            b'redis_url = "redis://127.0.0.1:1"',
            "redis_url: the server takes TCP connections without a password",
        ),
        (b'database_url = "mysql://a"', "must start with postgresql://"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(load, content, says):
    with pytest.raises(Fault, match=says):
        load(content)


def test_the_generated_token_is_private_and_lasts(load, tmp_path):
    assert load().effective_token == load().effective_token
    assert (tmp_path / "token").stat().st_mode & 0o777 == 0o600
