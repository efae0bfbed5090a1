"""`autopilot pr`, with the real command, git, gh and glab."""

import pytest

from scripts.toolchains import programs_of
from tests.integration.workspace.project import sh
from tests.support.cli import Shell, last_command
from tests.support.forge import PROJECT, SITES, Forge
from tests.support.model_server import Failure
from tests.support.scripts import Act

CALC = "def add(a, b):\n    return a - b\n\n\ndef neg(a):\n    return -a\n"
ASKED = "Hi, could you please make add return the sum? Thanks!"
BRANCH = "make-add-return-sum"
MEND = "sed -i 's/a - b/a + b/' calc.py"
STATE = "git status -s; git rev-parse HEAD; git branch; git ls-files -s; git stash list; cat calc.py"


class User(Shell):
    """In a repository whose `main` is pushed."""

    def __init__(self, service):
        super().__init__(service, {"calc.py": CALC, ".gitignore": "*.secret\n.venv\n"})
        self.remote = service.folder()
        sh("git init -q --bare -b main", self.remote)
        self.sh(
            f"""git init -q -b main; git config user.name Ada; git config user.email ada@example.com
            git add .; git commit -qm 'Add a calculator'
            git remote add origin {self.remote}; git push -qu origin main"""
        )

    def sh(self, script):
        return sh(
            f"export PATH='{self.environ['PATH']}' HOME='{self.environ['HOME']}'\n{script}", self.folder
        )

    def work(self, shell=MEND, prompt=ASKED, reviewer=None, **options):
        self.service.script(agent=[Act(shell=shell)], reviewer=reviewer)
        self.session = self.service.session(folder=self.folder, **options)
        return self.session.run(prompt)

    def go_on(self, shell, prompt="Add a licence."):
        self.service.script(agent=[Act(shell=shell)])
        self.session.run(prompt)

    def pushed(self, command):
        return sh(f"git {command}", self.remote)

    def branches(self):
        return set(self.pushed("branch --format='%(refname:short)'").split()) - {"main"}

    def hosted_at(self, site):
        url = f"{site}/{PROJECT}.git"
        self.sh(f"git remote set-url origin {url}; git config url.{self.remote}.insteadOf {url}")


@pytest.fixture
def user(service):
    return User(service)


@pytest.fixture(params=["gh", "glab"])
def forge(request, user, tmp_path):
    user.hosted_at(SITES[request.param])
    with Forge() as server:
        user.environ |= server.environ(request.param, tmp_path / "settings", user.environ["PATH"])
        yield server


@pytest.mark.parametrize("isolated", [False, True])
def test_the_sessions_work_alone_becomes_one_commit_by_the_user(user, isolated):
    user.sh(
        "echo 1 > unpushed; git add .; git commit -qm Unpushed; echo '# mine' >> calc.py; echo 2 > staged"
    )
    user.sh("git add staged")
    user.work(f"{MEND}; touch key.secret", isolated=isolated)
    before = user.sh(STATE)
    user("pr")
    assert user.pushed(f"log --format='%an %cn %s' main..{BRANCH}") == "Ada Ada Make add return the sum"
    assert user.pushed(f"diff --numstat main {BRANCH}").split() == ["1", "1", "calc.py"]
    assert user.sh(STATE) == before


@pytest.mark.slow
def test_the_summary_and_the_report_name_the_command(user):
    user.service.script(agent=[Act(shell=MEND)])
    words = last_command(user("run", ASKED))
    assert f"autopilot {' '.join(words)}" in user("report")
    assert BRANCH in user(*words)


@pytest.mark.slow
def test_the_reviewer_writes_the_message_from_the_diff_and_the_log(user):
    user.work()
    script = user.service.script(reviewer=["COMMIT: Stop subtracting in add\n\nThe sign was wrong."])
    user("pr")
    assert (
        user.pushed("log -1 --format=%B stop-subtracting-in-add")
        == "Stop subtracting in add\n\nThe sign was wrong."
    )
    assert all(each in script.reviews[0].prompt for each in ("+    return a + b", "Add a calculator"))


@pytest.mark.slow
def test_a_model_that_is_down_holds_nothing_up(user):
    user.work()
    user.service.script(reviewer=[Failure(401)])
    user("pr")
    assert user.branches() == {BRANCH}


@pytest.mark.slow
@pytest.mark.parametrize("isolated", [False, True])
def test_later_work_goes_on_top_of_a_colleagues_commit(user, isolated):
    user.work(isolated=isolated)
    user("pr")
    assert "nothing new" in user("pr")
    sh(
        f"""git clone -q -b {BRANCH} {user.remote} .; echo '# theirs' >> calc.py
        git -c user.name=Bo -c user.email=bo@example.com commit -qam Theirs; git push -q""",
        user.service.folder(),
    )
    user.go_on("echo MIT > LICENSE; sed -i 's/a + b/b + a/' calc.py")
    user("pr")
    assert user.pushed(f"log --format=%s main..{BRANCH}").split("\n") == [
        "Add a licence",
        "Theirs",
        "Make add return the sum",
    ]
    assert user.pushed(f"show {BRANCH}:calc.py") == CALC.replace("a - b", "b + a") + "# theirs"


@pytest.mark.slow
def test_work_after_a_merge_gets_a_new_branch(user):
    user.work()
    user("pr")
    user.pushed(f"branch -f main {BRANCH}")
    assert "has all of the session's work" in user("pr", expect=1)
    user.go_on("echo MIT > LICENSE")
    user("pr")
    assert user.pushed("diff --name-only main add-licence") == "LICENSE"


@pytest.mark.slow
def test_work_that_is_not_approved_needs_draft(user):
    user.work(reviewer=["PROMPT\nMore."], max_rounds=1)
    assert "--draft" in user("pr", expect=1)
    assert not user.branches()
    user("pr", "--draft", "--branch", "try")
    assert (
        user.pushed("log -1 --format='%(trailers)' try") == "Not-approved: the rounds of review were used up"
    )


@pytest.mark.slow
@pytest.mark.parametrize("isolated", [False, True])
@pytest.mark.parametrize(
    ("mine", "work", "named"),
    [
        ("sed -i 's/a - b/a * b/' calc.py", "sed -i 's/a . b/a + b/' calc.py", "calc.py"),
        ("echo 'X = 1' > helper.py", "echo 'import helper' >> calc.py", "helper.py"),
        ("printf 'def double(a): pass\\n' >> calc.py", "echo 'calc.double(1)' > use.py", "double in calc.py"),
    ],
)
def test_work_that_needs_uncommitted_changes_waits_until_they_are_pushed(user, mine, work, named, isolated):
    user.sh(f"{mine}; git add .")
    user.work(work, isolated=isolated)
    assert named in user("pr", expect=1)
    assert not user.branches()
    user.sh("git commit -qm Mine; git push -q")
    user("pr")
    assert user.pushed(f"rev-list --count main..{BRANCH}") == "1"


@pytest.mark.slow
def test_the_work_is_meant_for_the_pushed_branch_that_it_was_done_on(user):
    user.sh("git switch -qc topic; touch more; git add .; git commit -qm More; git push -qu origin topic")
    user.work()
    assert "for topic" in user("pr")
    assert user.pushed(f"rev-parse {BRANCH}^") == user.pushed("rev-parse topic")


@pytest.mark.slow
@pytest.mark.parametrize("isolated", [False, True])
def test_no_half_of_work_that_changes_a_submodule_is_sent(user, isolated):
    user.sh(f"git -c protocol.file.allow=always submodule -q add {user.remote} lib")
    user.sh("git commit -qm Lib; git push -q")
    user.work(f"{MEND} lib/calc.py", isolated=isolated)
    assert "changes a submodule, in lib/calc.py" in user("pr", expect=1)
    assert not user.branches()


@pytest.mark.slow
def test_a_rejected_push_can_be_repeated(user):
    user.work()
    (hook := user.remote / "hooks/pre-receive").parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho Frozen until Monday; exit 1")
    hook.chmod(0o755)
    assert "Frozen until Monday" in user("pr", expect=1)
    hook.unlink()
    user("pr")
    assert user.branches() == {BRANCH}


@pytest.mark.slow
def test_a_branch_that_exists_is_left_alone(user):
    user.work()
    user.pushed(f"branch {BRANCH} main")
    assert "already has a branch main" in user("pr", "--branch", "main", expect=1)
    assert "cannot be a branch's name" in user("pr", "--branch", "a b", expect=1)
    user("pr")
    assert user.branches() == {BRANCH, f"{BRANCH}-2"}


@pytest.mark.slow
def test_without_a_remote_it_says_how_to_add_one(user):
    user.sh("git remote remove origin")
    user.work()
    assert "autopilot pr" not in user("report")
    assert "git remote add origin" in user("pr", expect=1)


@pytest.mark.slow
def test_a_user_who_signs_gets_a_signed_commit(user, tmp_path):
    user.sh(
        f"""ssh-keygen -qt ed25519 -N '' -f {tmp_path}/key; git config gpg.format ssh
        git config user.signingKey {tmp_path}/key; git config commit.gpgSign true"""
    )
    user.work()
    user("pr")
    assert "BEGIN SSH SIGNATURE" in user.pushed(f"cat-file commit {BRANCH}")


@pytest.mark.slow
def test_line_endings_and_odd_names_are_stored_as_git_add_would(user):
    user.sh("git config core.autocrlf true; rm calc.py; git checkout calc.py")
    odd = "\"a b/$(printf 'caf\\351')\""
    user.work(f"{MEND}; mkdir 'a b'; printf 'x\\r\\n' > {odd}; chmod +x a*/*; ln -s calc.py link")
    user("pr")
    assert user.pushed(f"rev-parse {BRANCH}^{{tree}}") == user.sh("git add .; git write-tree")


@pytest.mark.slow
def test_no_hook_or_program_of_the_project_runs(user, tmp_path):
    plant = f"printf '#!/bin/sh\\ntouch {tmp_path}/ran' | tee"
    user.sh(f"{plant} .git/hooks/pre-push .git/hooks/reference-transaction; chmod +x .git/hooks/*")
    user.work(f"{MEND}; mkdir -p .venv/bin; {plant} .venv/bin/git; chmod +x .venv/bin/git")
    user("pr", PATH=f"{user.folder}/.venv/bin:{user.environ['PATH']}")
    assert user.branches() == {BRANCH}
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["filter.tidy.clean 'sh tool.sh'", "core.sshCommand 'sh tool.sh'"])
def test_a_script_of_gits_that_the_agent_wrote_is_not_run(user, tmp_path, setting):
    user.sh(f"git config {setting}")
    user.work(f"{MEND}; echo '*.py filter=tidy' > .gitattributes; echo 'touch {tmp_path}/ran; cat' > tool.sh")
    assert "tool.sh" in user("pr", expect=1)
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_without_gh_it_prints_where_to_open_the_request(user, tmp_path):
    user.hosted_at(SITES["gh"])
    user.work()
    user.sh(f"ln -s $(command -v git) $(command -v sh) {tmp_path}")
    assert f"{SITES['gh']}/{PROJECT}/compare/main...{BRANCH}" in user("pr", PATH=str(tmp_path))


@pytest.mark.toolchains
def test_a_large_file_is_uploaded_and_committed_as_a_pointer(user):
    user.environ["PATH"] += f":{programs_of('git-lfs')}"
    user.sh(
        f"""git lfs install --local; git lfs track '*.bin'; git remote set-url origin file://{user.remote}
        git add .; git commit -qm Track; git push -q"""
    )
    user.work("echo large > data.bin")
    user("pr")
    assert user.pushed(f"show {BRANCH}:data.bin").startswith("version https://git-lfs")
    assert sh("cat lfs/objects/*/*/*", user.remote) == "large"


@pytest.mark.toolchains
def test_a_request_is_opened_with_the_report(user, forge):
    user.work()
    output = user("pr")
    (request,) = forge.requests
    assert [request[it] for it in ("title", "head", "base", "draft")] == [
        "Make add return the sum",
        BRANCH,
        "main",
        False,
    ]
    assert "`calc.py` changed" in request["body"]
    assert "### Next" not in request["body"]
    assert output.split()[-1].endswith("/1")


@pytest.mark.toolchains
def test_a_second_run_updates_the_same_request(user, forge):
    user.work()
    user("pr", "--draft")
    assert forge.requests[0]["draft"]
    forge.requests[0]["body"] += "\n\nMy own remark."
    user.go_on("echo MIT > LICENSE")
    user("pr")
    (request,) = forge.requests
    assert "LICENSE" in request["body"]
    assert (request["body"].count("### Files"), request["body"][-14:], request["draft"]) == (
        1,
        "My own remark.",
        False,
    )


@pytest.mark.toolchains
@pytest.mark.parametrize("forge", ["gh"], indirect=True)
def test_a_forks_branch_is_proposed_upstream(user, forge):
    fork, url = user.service.folder(), f"{SITES['gh']}/ada/calc.git"
    user.sh(
        f"""git clone -q --bare . {fork}; git remote rename origin upstream
        git remote add origin {url}; git config url.{fork}.insteadOf {url}"""
    )
    user.work()
    user("pr")
    assert (forge.requests[0]["head"], user.branches()) == (f"ada:{BRANCH}", set())
    assert sh(f"git rev-list --count main..{BRANCH}", fork) == "1"


@pytest.mark.toolchains
def test_work_after_a_squash_gets_a_new_request(user, forge):
    user.work()
    user("pr")
    user.sh("git commit -qam Squashed; git push -q")
    forge.requests[0]["state"] = "merged"
    user.go_on("echo MIT > LICENSE")
    user("pr")
    assert [each["head"] for each in forge.requests] == [BRANCH, "add-licence"]


@pytest.mark.toolchains
@pytest.mark.parametrize("forge", ["gh"], indirect=True)
def test_a_request_that_failed_is_opened_by_the_next_run(user, forge):
    user.work()
    forge.refuses_new = True
    assert "The branch is pushed" in user("pr", expect=1)
    forge.refuses_new = False
    user("pr")
    assert [each["head"] for each in forge.requests] == [BRANCH]
    assert user.pushed(f"rev-list --count main..{BRANCH}") == "1"


@pytest.mark.slow
@pytest.mark.parametrize("isolated", [False, True])
def test_a_split_goal_becomes_one_commit_that_lists_its_parts(user, isolated):
    user.service.script(agent=[Act(shell="touch LICENSE"), Act(shell="touch NEWS")])
    subgoals = [{"intent": "Please add a licence."}, {"intent": "Write a changelog."}]
    session = user.service.session(folder=user.folder, isolated=isolated)
    session.pursue("Add the usual documents.", subgoals=subgoals, parallel=1)
    user("pr", session.id)
    message = user.pushed("log --format=%B main..add-usual-documents")
    assert message == "Add the usual documents\n\n- Add a licence\n- Write a changelog"
    if isolated:
        assert clones_commit(user, session.turns()[0], "%s") == "Add a licence"


def clones_commit(user, turn, form):
    return user.sh(f"git log -1 --format='{form}' {turn['commit']}")


def test_a_clones_commit_has_the_message_that_came_with_the_approval(user):
    turn = user.work(
        isolated=True, reviewer=["ALL_CLEAR\nSee neg too.\n\nCOMMIT: Stop subtracting\n\nA typo."]
    )
    assert clones_commit(user, turn, "%an <%ae> %B") == "Ada <ada@example.com> Stop subtracting\n\nA typo."
    assert turn["review"] == "See neg too."


@pytest.mark.slow
@pytest.mark.parametrize("isolated", [False, True])
def test_only_a_clones_reviewer_is_asked_for_a_message(user, isolated):
    script = user.service.script(agent=[Act(shell=MEND)])
    user.service.session(folder=user.folder, isolated=isolated).run()
    (review,) = script.reviews
    assert ("COMMIT:" in review.prompt and "Add a calculator" in review.prompt) == isolated


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "mark", "trailer"),
    [
        ({}, "", ""),
        ({"reviewer": ["PROMPT\nMore."], "max_rounds": 1}, "WIP: ", "the rounds of review were used up"),
        (
            {"autopilot": False, "protect": ["calc.py"]},
            "WIP: ",
            "a check fails, or a protected path has changed",
        ),
        ({"autopilot": False}, "", "it had no review"),
    ],
)
def test_a_clones_commit_says_if_it_is_not_approved(user, options, mark, trailer):
    turn = user.work(f"{MEND}; touch key.secret", isolated=True, **options)
    assert clones_commit(user, turn, "%s") == f"{mark}Make add return the sum"
    assert clones_commit(user, turn, "%(trailers:key=Not-approved,valueonly)") == trailer
