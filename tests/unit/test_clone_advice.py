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
    (tmp_path / "project" / "pyproject.toml").touch()
    monkeypatch.setenv("VIRTUAL_ENV", active and str(tmp_path / active))

    advice = setup_advice({"workspace": str(tmp_path / "project"), "isolated": True, "setup": [], "copy": []})

    assert f"-m venv {advised} && {advised}/bin/pip" in advice


def test_another_projects_environment_does_not_make_this_one_python(tmp_path, monkeypatch):
    (tmp_path / "project" / "node_modules").mkdir(parents=True)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "elsewhere"))

    advice = setup_advice({"workspace": str(tmp_path / "project"), "isolated": True, "setup": [], "copy": []})

    assert "npm install" in advice
