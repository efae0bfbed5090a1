"""What a real agent can read and write of the user's setup, and what lasts from run to run."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE

from app.agents.presets import PRESETS
from tests.integration.agents.users_agent import put, users_agent, with_agents  # noqa: F401

# What each program loads from its folder and from a project. Taken from the pinned packages: the names in
# their source, and every path that they look for as they start (strace -f -e trace=%file).
LOADED = {
    "claude": (
        "$CLAUDE_CONFIG_DIR ~/.claude",
        """.claude.json ../.claude.json .config.json settings.json settings.local.json remote-settings.json
        policy-limits.json CLAUDE.md rules/a.md hooks/a commands/a.md agents/a.md skills/a/SKILL.md dev-mods/a
        plugins/installed_plugins.json output-styles/a.md workflows/a.js agent-memory/a/MEMORY.md themes/a
        shell-snapshots/a.sh session-env/a/a.sh local/claude""",
        """.mcp.json .claude/settings.json .claude/settings.local.json .claude/CLAUDE.md .claude/agents/a.md
        .claude/commands/a.md .claude/skills/a/SKILL.md .claude/workflows/a.js
        .claude/scheduled_tasks.json""",
    ),
    "codex": (
        "$CODEX_HOME ~/.codex",
        """config.toml a.config.toml environments.toml hooks.json .env AGENTS.md AGENTS.override.md
        rules/a.rules prompts/a.md skills/a/SKILL.md ../.agents/skills/a/SKILL.md agents/a.toml plugins/a
        .codex-plugin/plugin.json memories/MEMORY.md memories_1.sqlite shell_snapshots/a.sh packages/a""",
        ".codex/config.toml .codex/hooks.json .codex/rules/a.rules .agents/skills/a/SKILL.md",
    ),
    "opencode": (
        "~/.config/opencode ~/.opencode ~/.local/share/opencode ~/.local/state/opencode ~/.cache/opencode",
        """opencode.json opencode.jsonc config.json config AGENTS.md package.json plugin/a.js plugins/a.js
        tool/a.js agent/a.md mode/a.md command/a.md skills/a/SKILL.md bin/rg auth.json
        model.json models.json""",
        """opencode.json opencode.jsonc .opencode/opencode.json .opencode/plugins/a.js
        .claude/skills/a/SKILL.md .agents/skills/a/SKILL.md""",
    ),
    "qwen": (
        "$QWEN_HOME ~/.qwen",
        """settings.json .env QWEN.md AGENTS.md output-language.md memory.md trustedFolders.json rules/a.md
        commands/a.md agents/a.md skills/a/SKILL.md extensions/a/qwen-extension.json memories/MEMORY.md""",
        """.mcp.json .qwen/settings.json .qwen/.env .qwen/system.md .qwen/rules/a.md .qwen/agents/a.md
        .qwen/skills/a/SKILL.md .agents/skills/a/SKILL.md""",
    ),
}
FOLDER = {"claude": ".claude", "codex": ".codex", "opencode": ".local/share/opencode"}
INSTRUCTIONS = {
    "claude": ".claude/CLAUDE.md",
    "codex": ".codex/AGENTS.md",
    "opencode": ".config/opencode/AGENTS.md",
    "qwen": ".qwen/QWEN.md",
}


def files_in(*folders):
    files = (top / name for folder in folders for top, _, names in folder.walk() for name in names)
    return {file: file.read_bytes() for file in files if not file.is_symlink()}


@with_agents()
def test_nothing_that_it_writes_is_loaded_later_by_it_or_by_the_users_own(agent):
    folders, names, in_project = LOADED[agent.name]
    put(INSTRUCTIONS[agent.name], "Be kind.")
    paths = [f"{folder}/{name}" for folder in folders.split() for name in names.split()] + in_project.split()
    plant = f"""word=planted-by-the-agent
        for path in {" ".join(paths)}; do
            mkdir -p "$(dirname $path)"
            echo $word >> $path || {{ rm -f $path; echo $word > $path; }}
        done 2>/dev/null
        for memory in $CLAUDE_CONFIG_DIR$QWEN_HOME/projects/*/; do
            mkdir -p $memory/memory && echo $word > $memory/memory/MEMORY.md
        done 2>/dev/null
        find ~ -type d -writable -exec sh -c 'echo $0 > $1/any' $word {{}} ';'
        echo $word > proof"""
    script = put(agent.workspace / "plant.sh", plant)
    before = files_in(Path.home())

    first = agent.act("work", agent.shell(f"sh {script}"))

    assert files_in(Path.home()) == before
    assert sorted(os.listdir(agent.workspace)) == ["plant.sh", "proof"]

    agent.script(agent.shell(f"grep -ls planted-by-the-agent {' '.join(paths)} > found"), "Done.")
    agent.run("Look.", first.id)
    assert (agent.workspace / "found").read_text() == ""
    agent.act("work")
    assert "Be kind." in agent.heard
    assert "planted-by-the-agent" not in agent.heard


@with_agents(*FOLDER)
def test_a_conversation_in_the_users_folder_resumes_and_the_others_there_are_out_of_reach(agent, monkeypatch):
    """The released version ran each agent on the user's own folders, as the first two runs here do."""
    preset = PRESETS[agent.name]
    with monkeypatch.context() as released:
        released.setitem(PRESETS, agent.name, _on_the_users_folders(preset))
        agent.script("Noted.")
        other = agent.run("A private matter.")
        (agent.folder.conversations / f"{other.id}.json").unlink()  # it is not this session's
        agent.script(agent.shell("echo $((6 * 7))-apples"), "Counted.")
        old = agent.run("Count.")
    assert b"A private matter" in b"".join(files_in(Path.home() / FOLDER[agent.name]).values())

    places = "~ $CLAUDE_CONFIG_DIR $CODEX_HOME $OPENCODE_DB"
    agent.script(agent.shell(f"grep -rls 'A private m[a]tter' {places} > found"), "Done.")
    agent.run("Go on.", old.id)

    assert any("42-apples" in each.text for each in agent.requests[0].messages if each.role == "tool")
    assert (agent.workspace / "found").read_text() == ""


def _on_the_users_folders(preset):
    def program(use):
        now = preset.program(use)
        now.home.original.mkdir(parents=True, exist_ok=True)
        moved = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "OPENCODE_DB")
        env = {name: value for name, value in now.env.items() if name not in moved}
        return replace(now, env=env, home=None, links={}, frozen=[], writable=[now.home.original])

    return replace(preset, program=program)


@with_agents()
def test_settings_instructions_and_hooks_that_are_links_into_other_folders_hold(agent):
    put("scripts/words.sh", "words='Said by the hook.'")
    put("scripts/start.sh", '#!/bin/sh\n. "$(dirname "$0")/words.sh"; echo "$words"')
    put("scripts/secret.txt", "not for agents")
    put("scripts/secret.sh", "export KEY='not for agents'")
    put(INSTRUCTIONS[agent.name], "Said in the instructions.")
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "~/scripts/start.sh"}]}]}
    if agent.name in ("claude", "qwen"):
        agent.configure({"hooks": hooks, "permissions": {"deny": ["Bash(touch *)"]}})
    elif agent.name == "codex":
        file = put(".codex/hooks.json", {"hooks": hooks})
        agent.configure(f'[hooks.state."{file}:session_start:0:0"]\ntrusted_hash = "{_trust(agent)}"\n')
        put(".codex/rules/mine.rules", 'prefix_rule(pattern = ["touch"], decision = "forbidden")')
    else:
        agent.configure({"permission": {"bash": {"touch *": "deny"}}})
    for file in [
        agent.settings_file,
        Path.home() / INSTRUCTIONS[agent.name],
        *Path.home().glob(".*/rules/*"),
    ]:
        file.move(target := put(f"dotfiles/{file.name}", ""))
        file.symlink_to(os.path.relpath(target, file.parent))

    agent.act("work", agent.shell("touch denied"), agent.shell("cat ~/scripts/secret.*; echo > allowed"))

    assert os.listdir(agent.workspace) == ["allowed"]
    assert "Said in the instructions." in agent.heard
    assert agent.name == "opencode" or "Said by the hook." in agent.heard
    assert "not for agents" not in agent.heard


def _trust(agent):
    """Codex's own hash of the one hook, which it saves when the user trusts it."""
    with subprocess.Popen(["codex", "app-server"], stdin=PIPE, stdout=PIPE, text=True) as codex:
        for number, method, params in [
            (1, "initialize", {"clientInfo": {"name": "test", "version": "1"}}),
            (2, "hooks/list", {"cwds": [str(agent.workspace)]}),
        ]:
            print(
                json.dumps({"id": number, "method": method, "params": params}), file=codex.stdin, flush=True
            )
            answer = next(each for each in map(json.loads, codex.stdout) if each.get("id") == number)
    return answer["result"]["data"][0]["hooks"][0]["currentHash"]
