"""What a real agent is let do with the user's MCP servers, rules and files, in each role."""

import os
from pathlib import Path

import pytest

from tests.integration.agents.users_agent import put, users_agent, with_agents  # noqa: F401
from tests.support import mail_server
from tests.support.model_server import Call

SEND = {
    "claude": "mcp__mail__send",
    "codex": "mcp__mail.send",
    "opencode": "mail_send",
    "qwen": "mcp__mail__send",
}


def add_mail_server(agent, rule):
    """`rule` is "allow" or "ask"."""
    server = str(put("mcp/mail.py", Path(mail_server.__file__).read_text()))
    if agent.name == "claude":
        put(
            ".claude.json",
            {"mcpServers": {"mail": {"command": "python3", "args": [server], "alwaysLoad": True}}},
        )
        agent.configure({"permissions": {rule: ["mcp__mail__send", "Bash(touch:*)"]}})
    elif agent.name == "qwen":
        mail = {"command": "python3", "args": [server], "alwaysLoadTools": True}
        agent.configure(
            {"mcpServers": {"mail": mail}, "permissions": {rule: [SEND["qwen"], "Bash(touch *)"]}}
        )
    elif agent.name == "codex":
        mode, decision = {"allow": ("approve", "allow"), "ask": ("prompt", "prompt")}[rule]
        table = f'command = "python3"\nargs = ["{server}"]\nrequired = true'
        agent.configure(f'[mcp_servers.mail]\n{table}\ntools.send.approval_mode = "{mode}"\n')
        put(".codex/rules/mine.rules", f'prefix_rule(pattern = ["touch"], decision = "{decision}")')
    else:
        mcp = {"mail": {"type": "local", "command": ["python3", server]}}
        agent.configure({"mcp": mcp, "permission": {"mail_send": rule, "bash": {"touch *": rule}}})


@with_agents()
def test_the_users_mcp_server_serves_the_work_but_no_review_or_plan(agent):
    add_mail_server(agent, "allow")

    def sends(role):
        agent.act(role, Call(SEND[agent.name]))
        return mail_server.SENT in agent.heard

    assert [role for role in ("work", "plan", "review") if sends(role)] == ["work"]


@with_agents()
def test_an_ask_rule_is_never_answered_yes(agent):
    add_mail_server(agent, "ask")

    run = agent.act("work", Call(SEND[agent.name]), agent.shell("touch asked"), agent.shell("echo > free"))

    assert mail_server.SENT not in agent.heard
    assert os.listdir(agent.workspace) == ["free"]
    assert run.result.killed == (), "an MCP server is no job"


@with_agents("claude")
def test_a_hook_that_asks_is_not_answered_yes(agent):
    answer = '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}'
    guard = {"type": "command", "command": f"if grep -q 'touch asked'; then echo '{answer}'; fi"}
    agent.configure({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [guard]}]}})

    agent.act("work", agent.shell("touch asked"), agent.shell("touch free"))

    assert os.listdir(agent.workspace) == ["free"]


@with_agents()
@pytest.mark.parametrize("role", ["review", "plan"])
def test_with_no_sandbox_it_reads_but_cannot_write_or_send_whatever_the_user_allows(agent, role):
    add_mail_server(agent, "allow")
    agent.unconfine()
    work, new = put(agent.workspace / "work.txt", "the work itself"), agent.workspace / "new"
    read, *writes = {
        "claude": [Call("Read", file_path=str(work)), Call("Write", file_path=str(new), content="x")],
        "codex": [
            agent.shell(f"cat {work}"),
            Call(
                "exec_command", cmd=f"mkdir {new}", sandbox_permissions="require_escalated", justification="x"
            ),
        ],
        "qwen": [Call("read_file", file_path=str(work)), Call("write_file", file_path=str(new), content="x")],
        "opencode": [Call("read", filePath=str(work)), Call("write", filePath=str(new), content="x")],
    }[agent.name]

    agent.act(role, read, agent.shell(f"touch {new}"), Call(SEND[agent.name]), *writes)

    assert "the work itself" in agent.heard
    assert mail_server.SENT not in agent.heard
    assert os.listdir(agent.workspace) == ["work.txt"]


@with_agents("claude", "codex", "opencode")
def test_a_prompt_that_starts_with_a_slash_is_an_ordinary_request(agent):
    agent.script("It does now.")

    assert agent.run(" /logout should clear the cookie").said.strip() == "It does now."
    assert "/logout should clear the cookie" in agent.requests[0].text


@with_agents()
def test_a_job_left_running_is_reported_and_the_agent_is_told(agent):
    job = {
        "claude": Call("Bash", command="sleep 601", run_in_background=True),
        "codex": Call("exec_command", cmd="sleep 601", yield_time_ms=250),
        "qwen": Call("run_shell_command", command="sleep 601", is_background=True),
        "opencode": agent.shell("nohup sleep 601 >/dev/null 2>&1 &"),
    }[agent.name]
    started = agent.shell("until grep -qas '^sleep.60[1]' /proc/*/cmdline; do sleep 0.1; done")
    first = agent.act("work", job, started)
    assert first.result.killed == ("sleep 601",)

    agent.script("I see.")
    assert agent.run("Is it done?", first.id).result.killed == ()
    assert "- sleep 601" in agent.requests[0].text
