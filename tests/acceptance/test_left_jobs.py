"""A job that the agent leaves running ends with its run, and everyone hears of it."""

from tests.support.scripts import Act


def test_the_agent_the_reviewer_and_the_user_hear_of_a_job_that_was_ended(service):
    export = Act(shell="echo > a.txt; sleep 601 >/dev/null 2>&1 &")
    script = service.script(
        agent=[export, Act(shell="echo > b.txt")], reviewer=["PROMPT\nMore.", "ALL_CLEAR"]
    )

    turn = service.session().run("Export it.")

    [killed] = [each["text"] for each in turn["doubts"] if each["kind"] == "killed"]
    assert killed.endswith(": sleep 601")
    assert killed in script.reviews[0].text
    assert "- sleep 601" in script.runs[1].prompt
