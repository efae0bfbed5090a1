"""Turns, plans and goals from the command line."""

import json
import shlex
import signal
import subprocess

from tests.support.cli import Shell, last_command, read_until
from tests.support.scripts import MET, NOT_YET, Act, Hold

HOSTILE = "[bold red]markup[/] \x1b]0;title\x07 \x1b[2J \x9b2J"


def test_run_shows_what_already_fails_then_the_fix_and_ends_with_the_next_command(service):
    service.script(agent=[Act("First try."), Act("Mended.", shell="echo 1 > made")])
    shell = Shell(service)

    output = shell("run", "Make it.", "--check", "test -f made")

    story = (
        *("scripted, in the sandbox", "test -f made: already fails", "First try.", "round 1 of 3"),
        *(
            "The reviewer approved, but",
            "Mended.",
            "test -f made: passes",
            "Done",
            "1 file: made",
            "cost unknown",
        ),
    )
    places = [output.index(words) for words in story]
    assert places == sorted(places)
    assert "\x1b" not in output
    assert "+++ b/made" in shell(*last_command(output))


def test_a_check_that_cannot_run_is_named_and_exits_4_even_unreviewed(service):
    service.script(agent=[Act(tokens=0)])

    output = Shell(service)("run", "Go.", "--no-review", "--check", "no-such-tool", expect=4)

    assert "no-such-tool: cannot run (exit 127)" in output
    assert "tokens unknown" in output


def test_an_unreviewed_run_that_changes_a_protected_path_exits_4(service):
    service.script(agent=[Act(shell="echo weak > test")])

    shell = Shell(service, {"test": "strict"})

    assert "not as you left them: test" in shell("run", "Go.", "--no-review", "--protect", "test", expect=4)
    assert shell.sessions()[0]["last_outcome"] == "failing"


def test_the_advice_for_a_judge_that_fails_and_a_goal_in_the_way_works(service):
    service.script(judge=["Hm."])
    shell = Shell(service)
    advice = shell("goal", "Make it so.", "--check", "true", expect=1).splitlines()[-1].removeprefix("or")
    assert advice.split("&&")[0].strip() in shell("goal", "Another one.", "-c", expect=1)

    anew = advice.replace("NAME", "checks")
    subprocess.run(anew, shell=True, check=True, cwd=shell.folder, env=shell.environ)

    assert shell.sessions()[0]["last_outcome"] == "satisfied"


def test_a_question_exits_3_and_a_piped_reply_continues_the_conversation(service):
    script = service.script(
        agent=[Act("Which?"), Act("Fine.")], reviewer=["HUMAN\nRed or blue?", "ALL_CLEAR"]
    )
    shell = Shell(service)

    assert "autopilot reply" in shell("run", "Paint it.", expect=3)
    assert "Red or blue?" in shell("show")
    output = shell("reply", stdin="Blue.\n")

    assert "Fine." in output
    assert "Which?" not in output
    assert script.runs[1].prompt.startswith("Blue.\n\n---")
    assert script.runs[1].conversation == script.runs[0].conversation
    story = ("> Paint it.", "ended as human", "Red or blue?", "> Blue.", "Done")
    places = list(map(shell("watch", "--all").index, story))
    assert places == sorted(places)


def test_cancel_says_that_it_dismissed_a_question(service):
    service.script(reviewer=["HUMAN\nRed or blue?"])
    shell = Shell(service)
    (session := service.session(folder=shell.folder)).run()

    assert "Dismissed the question" in shell("cancel")
    assert shell.sessions()[0]["status"] == "idle"
    assert session.frames()[-1]["type"] == "turn_dismissed"
    assert shell("ls", "--here").splitlines()[1].split()[1] == "dismissed"
    with shell.start("ls", "--here", "--status", "needs_human") as listing:
        assert "No session matches" in listing.communicate(timeout=60)[1]
    assert "Needs you" not in shell("watch", expect=130)


def test_watch_and_show_tell_of_the_last_turn_that_ran_and_not_of_its_neighbours(service):
    service.script(agent=[first := Hold(Act("First.")), second := Hold(Act())])
    shell = Shell(service)
    session = service.session(folder=shell.folder, autopilot=False)
    turns = [session.send(prompt) for prompt in ("One.", "Two.", "Three.")]
    first.release()
    second.reached()
    session.post("cancel")
    service.finished(turns[1])

    output = shell("watch", expect=130)

    assert "> Two." in output
    assert "First." not in output
    assert "before it started" not in output
    assert "Turn 2: Cancelled" in shell("show")


def test_a_session_cancelled_before_its_turn_started_is_listed_as_cancelled(service):
    shell = Shell(service)
    service.session(folder=shell.folder, pool="unserved").send()

    shell("cancel")

    assert shell.sessions()[0]["last_outcome"] == "cancelled"


def test_a_turn_that_no_worker_takes_names_its_pool(service):
    with Shell(service).start("run", "Go.", "--pool", "defualt") as run:
        assert "autopilot worker --pool defualt" in read_until(run.stderr, "No worker has taken the turn")
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130


def test_windows_files_and_the_callers_path_reach_the_agent_and_checks(service):
    script = service.script()
    shell = Shell(service, {"bin/own-tool": '#!/bin/sh\ntest "$A $B $C $VIRTUAL_ENV" = "é 2 3 /venv"\n'})
    (shell.folder / "bin/own-tool").chmod(0o755)
    (shell.folder / "prompt").write_text("Café\nnoir\n", "utf-16", newline="\r\n")
    (shell.folder / "vars").write_text("A=é\nB=1\n", "utf-8-sig", newline="\r\n")
    variables = {"C": "3", "VIRTUAL_ENV": "/venv", "PATH": f"{shell.folder}/bin:{shell.environ['PATH']}"}

    output = shell(
        *("run", "-f", "prompt", "--env-file", "vars", "--env", "B=2", "--env", "C", "--check", "own-tool"),
        "--json",
        **variables,
    )

    frames = [json.loads(line) for line in output.splitlines()]
    assert frames == service.items(f"/sessions/{frames[0]['session_id']}/frames")
    assert script.runs[0].prompt.startswith("Café\nnoir")


def test_wrong_usage_exits_2_and_a_refusal_leaves_no_session(service):
    shell = Shell(service, {"vars": "A=1\n\nnot a variable\n"})

    assert "no prompt" in shell("run", expect=2)
    assert "vars, line 3" in shell("run", "Go.", "--env-file", "vars", expect=2)
    assert "45m" in shell("goal", "Go.", "--time", "soon", expect=2)
    assert "needs a check" in shell("goal", "Go.", "--judge", "checks", expect=1)
    assert not shell.sessions()


def test_a_failure_exits_1_and_asks_for_a_restart_if_the_service_lacks_this_shells_key(service):
    service.script(agent=[Act(crash="Out of luck.")])
    shell = Shell(service, OPENAI_API_KEY="a-dummy-key")

    assert "Out of luck." in shell("run", "Go.", expect=1)
    refusal = shell("run", "Go.", "--agent", "builtin", AUTOPILOT_MODEL="reviewer", expect=1)

    assert "AUTOPILOT_MODEL and this shell's OPENAI_API_KEY. To restart it" in refusal
    assert "a-dummy-key" not in refusal


def test_ctrl_c_cancels_a_run_but_only_ends_a_watch(service):
    service.script(reviewer=[review := Hold("ALL_CLEAR")])
    shell = Shell(service)
    with shell.start("run", "Go.") as run:
        review.reached()
        with shell.start("watch") as watch:
            read_until(watch.stdout, "round 1")
            watch.send_signal(signal.SIGINT)
            assert watch.wait(60) == 130
        assert shell.last_turn()["status"] == "running"

        run.send_signal(signal.SIGINT)

        assert run.wait(60) == 130
    assert shell.last_turn()["outcome"] == "cancelled"


def test_a_closed_pipe_leaves_the_work_running(service):
    service.script(agent=[first := Hold(Act())], reviewer=[review := Hold("ALL_CLEAR")])
    shell = Shell(service)
    with shell.start("run", "Go.") as run:
        read_until(run.stdout, "Agent, working")
        run.stdout.close()
        first.release()
        run.wait(60)
        assert "Traceback" not in run.stderr.read()
    review.release()

    assert service.finished(shell.last_turn())["outcome"] == "done"


def test_detached_work_is_listed_cancelled_and_deleted_by_the_start_of_its_id(service):
    service.script(agent=[Hold(Act())])
    shell = Shell(service)

    name = last_command(shell("run", "Take long.", "--detach", "--meta", "ticket=cli-7"))[-1]

    assert [line.split()[:2] for line in shell("ls", "--meta", "ticket=cli-7").splitlines()[1:]] == [
        [name, "running"],
        ["Still", "working."],
    ]
    newer = service.session(folder=shell.folder)
    with shell.start("watch") as watch:
        assert name in read_until(watch.stdout, "Session")
    assert f"Cancelled {name}" in shell("cancel")
    shell("rm", name[:6])
    assert [each["id"] for each in shell.sessions()] == [newer.id]


def test_agent_text_cannot_act_on_a_terminal_and_a_piped_diff_is_exact(service):
    write = r"printf 'a\033[2J\377\r\n' > odd"
    service.script(agent=[Act(HOSTILE, shell=write)], reviewer=[f"HUMAN\n{HOSTILE}"])
    shell = Shell(service)

    code, shown = shell.on_terminal("run", "Go.")
    shown += shell.on_terminal("diff")[1]

    assert code == 3
    assert "[bold red]markup[/]" in shown
    assert "\x1b[32m" in shown
    assert not any(sequence in shown for sequence in ("\x1b]", "\x07", "\x1b[2J", "\x9b"))
    patch = service.http.get(f"/v1/sessions/{shell.sessions()[0]['id']}/diff").content
    assert shell("diff", text=False) == patch


def test_an_isolated_run_names_its_setup_and_commit_and_how_to_merge_it(service):
    service.script(agent=[Act(shell="echo 1 > made")])
    shell = Shell(service)
    identity = "-c user.name=A -c user.email=a@example.com"
    prepare = f"git init -q && git {identity} commit -q --allow-empty -m First"
    subprocess.run(prepare, shell=True, check=True, cwd=shell.folder, env=shell.environ)

    output = shell("run", "Go.", "--isolated", "--setup", "touch ready", "--check", "test -f ready")

    assert shell.last_turn()["commit"][:12] in output
    assert "Setup     touch ready" in output
    assert "Setup: touch ready" in output
    assert not (shell.folder / "made").exists()
    merge = output.splitlines()[-1].removeprefix("or")
    subprocess.run(merge, shell=True, check=True, cwd=shell.folder, env=shell.environ)
    assert (shell.folder / "made").exists()

    (shell.folder / "made").write_text("mine\n")
    service.script(agent=[Act(shell="echo theirs >> made")])
    take = shell("run", "Go.", "--isolated").splitlines()[-1].removeprefix("or")
    subprocess.run(take, shell=True, check=True, cwd=shell.folder, env=shell.environ)
    assert (shell.folder / "made").read_text() == "mine\ntheirs\n"

    failed = shell("run", "Go.", "--isolated", "--setup", "false", expect=1)
    trial = shlex.split(failed.rpartition("Next")[2].splitlines()[0].replace("COMMAND", "exit 7"))
    assert "exited with 7" in shell(*trial[1:], expect=1)


def test_a_rollback_that_cannot_restore_packages_says_why_and_advises_no_retry(service):
    service.script(agent=[Act(shell="echo new | tee file node_modules/a.js")])
    shell = Shell(service, {"file": "old\n", "node_modules/a.js": "old\n"})
    service.session(folder=shell.folder).run()

    output = shell("rollback", expect=4)

    assert all(part in output for part in ("Not fully", "installed packages", "node_modules/", "To undo"))
    assert "To retry" not in output
    assert shell.sessions()[0]["last_outcome"] == "partly_rolled_back"


def test_a_rollback_says_how_to_undo_it_and_is_not_undone_by_repeating_it(service):
    service.script(agent=[Act(shell="echo new > file")])
    shell = Shell(service, {"file": "old\n"})
    service.session(folder=shell.folder).run()

    output = shell("rollback")
    assert "--turn 2" in shell("rollback", expect=1)
    assert "Turn 2: Rolled back" in shell("show")
    assert (shell.folder / "file").read_text() == "old\n"
    shell(*last_command(output))
    assert (shell.folder / "file").read_text() == "new\n"


def test_an_answer_to_an_agent_that_is_planning_leaves_it_planning(service):
    script = service.script(agent=[Act("In French?", drafting=True)])
    shell = Shell(service)
    service.session(folder=shell.folder, autopilot=False).run()

    assert "goes on planning" in shell("reply", "Yes.")
    assert "goes on planning" not in shell("reply", "Just do it.", "--no-plan")

    assert [run.plan_mode for run in script.runs] == [False, True, False]


def test_only_the_plan_that_was_shown_is_accepted(service):
    script = service.script(agent=[Act(plan="Plan A"), Act(plan="Plan B"), Act(plan="Plan C"), Act("Built.")])
    shell = Shell(service)
    assert "Plan A" in shell("run", "Go.", "--plan", "--approve-plans", expect=3)
    assert "Plan B" in shell("plan", "reject", stdin="Smaller.\n", expect=3)
    assert "Smaller." in script.runs[1].prompt
    session = shell.sessions()[0]
    elsewhere = {"generation": session["pending_plan"]["generation"], "feedback": "Again."}
    service.finished(service.post(f"/sessions/{session['id']}/plan/reject", **elsewhere)["turn"])

    assert "Plan C" in shell("plan", "accept", expect=3)
    assert len(script.runs) == 3
    assert "Built." in shell("plan", "accept")


def test_a_goal_out_of_turns_exits_4_and_its_retry_keeps_the_conversation(service):
    script = service.script(judge=[NOT_YET, NOT_YET, MET])
    shell = Shell(service)

    output = shell("goal", "Get there.", "--criterion", "It is blue.", "--turns", "2", expect=4)

    assert "Judge, after 1 of 2 turns" in output
    assert "new goal in the same conversation" in output
    assert "Goal satisfied after 1 turn" in shell(*last_command(output))
    assert "It is blue." in script.runs[-1].prompt
    assert script.runs[-1].conversation == script.runs[0].conversation


def test_a_goal_over_its_budget_exits_3_and_the_suggested_command_raises_it(service):
    service.script(judge=[NOT_YET, MET])
    shell = Shell(service)

    output = shell("goal", "Get there.", "--tokens", "0.5k", "--time", "2h", expect=3)

    assert "of 500" in output
    assert "Goal satisfied" in shell(*last_command(output))


def test_an_answer_resumes_a_goal_and_is_followed_to_the_goals_end(service):
    service.script(reviewer=["HUMAN\nRed or blue?", "ALL_CLEAR"], judge=[NOT_YET, MET])
    shell = Shell(service)

    assert "autopilot reply" in shell("goal", "Paint it.", expect=3)
    assert shell("show").count("Red or blue?") == 1
    assert "Goal satisfied after 3 turns" in shell("reply", "Blue.")


def test_a_goal_is_paused_and_abandoned_from_another_terminal(service):
    service.script(agent=[run := Hold(Act())])
    shell = Shell(service)
    with shell.start("goal", "Get there.") as following:
        run.reached()
        shell("goal", "pause")
        assert "Paused by the user." in shell("show")
        assert following.poll() is None
        shell("goal", "abandon")
        assert following.wait(60) == 4
