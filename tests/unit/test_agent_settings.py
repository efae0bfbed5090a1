"""Which of the user's files an agent's settings open to it."""

import pytest

from app.agents.presets.users_files import imported, named_scripts, read_settings, with_link_targets
from app.core.failures import Fault


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("scripts/guard.sh", "scripts/lib.sh", "scripts/notes.txt", ".ssh/id", "work/a", "skills/a"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def test_a_hook_opens_its_scripts_but_not_the_secret_that_it_guards(home):
    (home / "scripts/guard.sh").write_text('. "$(dirname "$0")/lib.sh"; echo "Do not read secrets"')
    (home / "scripts/secrets.sh").touch()

    opened = named_scripts(['bash "$HOME/scripts/guard.sh" --deny ~/.ssh/id'])

    assert set(opened) == {home / "scripts/guard.sh", home / "scripts/lib.sh"}


@pytest.mark.parametrize(
    ("texts", "unnamed"),
    [
        ({"hook.py": "import rules", "rules.py": "import hook, words", "words.py": ""}, "keys.py"),
        ({"hook.js": "require('./my-rules.v2')", "my-rules.v2.js": ""}, "rules.js"),
        ({"hook.sh": 'for each in "$here"/*.py; do python "$each"; done', "a.py": ""}, "keys.sh"),
    ],
)
def test_a_script_opens_only_the_neighbours_that_it_leads_to(home, texts, unnamed):
    (folder := home / "bin").mkdir()
    for name, text in {**texts, unnamed: ""}.items():
        (folder / name).write_text(text)

    assert set(named_scripts([f"run ~/bin/{next(iter(texts))}"])) == {folder / name for name in texts}


def test_links_are_followed_but_not_to_the_whole_home_or_out_of_the_workspace(home):
    links = {"skills/b": "../scripts", "skills/all": home, "skills/c": "../work", "work/planted": "../.ssh"}
    for link, target in links.items():
        (home / link).symlink_to(target)

    assert set(with_link_targets([home / "skills"], home / "work")) == {
        home / name for name in ("skills", "scripts", "work")
    }


def test_instructions_that_import_each_other_open_each_other(home):
    (home / "CLAUDE.md").write_text("See @scripts/notes.txt and write to me@example.com.")
    (home / "scripts/notes.txt").write_text("@~/CLAUDE.md")

    assert set(imported([home / "CLAUDE.md"])) == {home / "scripts/notes.txt", home / "CLAUDE.md"}


def test_settings_may_have_comments_and_last_commas(tmp_path):
    (file := tmp_path / "a.jsonc").write_text('\ufeff{/* a */ "url": "http://x/,]", // b\r\n "c": [1,],}')

    assert read_settings(file) == {"url": "http://x/,]", "c": [1]}


def test_broken_settings_are_refused_by_name(tmp_path):
    (file := tmp_path / "settings.json").write_text('{"permissions": ')

    with pytest.raises(Fault, match=r"settings\.json cannot be read"):
        read_settings(file)
