import pytest

from app.cli.clone_advice import setup_advice


@pytest.mark.parametrize(
    ("folder", "active", "advised"),
    [("venv", "", "venv"), ("env", "project/env", "env"), ("venv", "elsewhere", ".venv")],
)
def test_the_advised_environment_is_the_one_that_checks_will_use(
    tmp_path, monkeypatch, folder, active, advised
):
    (tmp_path / "project" / folder).mkdir(parents=True)
    monkeypatch.setenv("VIRTUAL_ENV", active and str(tmp_path / active))

    advice = setup_advice({"workspace": str(tmp_path / "project"), "isolated": True, "setup": [], "copy": []})

    assert f"-m venv {advised} && {advised}/bin/pip" in advice
