"""Random histories of runs, checks, the user's edits, git, kills, rollbacks and undos, over one folder.

HISTORIES=200 runs more of them. A failure prints its history, which its seed repeats.
"""

import itertools
import os
import random
import re
import shutil
import stat
from threading import Event

import pytest

from app.core.failures import Conflict
from tests.integration.workspace.crashes import killed_at, killed_in_mid_run
from tests.integration.workspace.project import sh

STEPS = 10
SHOWN = ("calc.py", "a", "d", "d/a", "d/b", "d/e", "d/e/a")
IGNORED = ("key.secret", "build/x", "build/deep/y")
GIT = (
    "git add -A; git commit -qm more",
    "git stash -qu",
    "git stash pop -q",
    "git reset -q --hard",
    "git checkout -q other || git checkout -qb other",
    "git checkout -q main",
)


def tree_of(root):
    """Each path's mode, and its content or target."""
    found = {}
    for folder, folders, files in root.walk():
        folders[:] = set(folders) - {".git"}
        for path in (folder / name for name in (*folders, *files)):
            mode = path.lstat().st_mode
            text = os.readlink(path) if stat.S_ISLNK(mode) else path.read_text() if stat.S_ISREG(mode) else ""
            found[str(path.relative_to(root))] = mode, text
    return found


def as_in_a_patch(tree):
    """Without folders, ignored files and the checks' reports, and with only the modes that git knows."""
    return {
        path: (mode & 0o170100, text)
        for path, (mode, text) in tree.items()
        if not stat.S_ISDIR(mode) and not path.startswith(("build/", "key.secret", "report"))
    }


def users_lines(tree):
    return {(line, path) for path, (_, text) in tree.items() for line in re.findall(r"user-\d+-", text)}


def differences(one, other):
    return {path for path in one.keys() | other.keys() if one.get(path) != other.get(path)}


class History:
    def __init__(self, project, seed, copy):
        self.project, self.random, self.copy = project, random.Random(seed), copy
        self.serials, self.turn = itertools.count(), 0
        self.owed = set()  # the user's lines, with their paths, that the user has not replaced since
        self.handled = set()  # the user's lines that were in a file when the session changed it
        self.tree = tree_of(project.root)

    def script(self, author):
        return "\n".join(
            f"({self._edit(author)}) 2>/dev/null || true" for _ in range(self.random.randint(1, 3))
        )

    def _edit(self, author):
        path, line = self.random.choice(SHOWN + IGNORED), f"{author}-{next(self.serials)}-"
        folder, regular = os.path.dirname(path) or ".", f"test -f {path} && test ! -L {path} &&"
        in_place = (
            f"{regular} echo {line} >> {path}",
            f"{regular} sed -i '1i {line}' {path}",
            f"{regular} chmod {self.random.choice(('600', '644', '755'))} {path}",
            f"rm -r {path}",
        )
        if author == "check":
            return self.random.choice((*in_place, f"echo {line} > report"))
        clear = f"mkdir -p {folder} && rm -rf {path} &&"
        source, target = self.random.sample(SHOWN, 2)
        return self.random.choice(
            (
                *in_place,
                *[f"{clear} echo {line} > {path}"] * 4,
                f"{clear} ln -s {line} {path}",
                *([f"{clear} mkdir -m 750 {path}"] if path in ("d", "d/e") else ()),
                f"mv -T {source} {target}",
                "test -d d && chmod 700 d",
                "rm -r build",
            )
        )

    def user_acts(self):
        script = (
            self.script("user") if self.random.random() < 0.75 else f"({self.random.choice(GIT)}) || true"
        )
        print(f"user:\n{script}")
        before = self.tree
        self.project.user(script)
        self.tree = tree_of(self.project.root)
        changed = tuple(f"{path}/" for path in differences(before, self.tree))
        dropped = {line for line, _ in users_lines(before) - users_lines(self.tree)}
        self.owed = {
            (line, path)
            for line, path in self.owed
            if line not in dropped
            and not any(each.startswith(f"{path}/") or f"{path}/".startswith(each) for each in changed)
        }
        self.owed |= {(line, path) for line, path in users_lines(self.tree) if f"{path}/" in changed}

    def session_acts(self, what, action):
        print(what)
        before, result = self.tree, action()
        self.tree = tree_of(self.project.root)
        changed = differences(before, self.tree)
        self.handled |= {line for line, path in users_lines(before) if path in changed}
        return result

    def take_turn(self):
        project, chance = self.project, self.random.random
        self.turn += 1
        start, alone = self.tree, True
        for run in range(1, self.random.randint(1, 2) + 1):
            project.folder.begin_run(self.turn, run, Event())
            if chance() < 0.4:
                self._program(
                    *(("killed", killed_in_mid_run) if chance() < 0.4 else ("waits", type(project).agent))
                )
                self.user_acts()
                alone = False
                project.folder.begin_run(self.turn, run, Event())
            self._program("ends", type(project).agent)
            project.folder.end_run(self.turn, run)
            if chance() < 0.5:
                script = self.script("check")
                self.session_acts(f"check:\n{script}", lambda script=script: project.check(script))
        project.folder.finish_turn(self.turn, "Work")
        self._assert_true_patch(start if alone else None)
        if alone and chance() < 0.3:
            self.roll_back(self.turn, "refuse")
            assert self.tree == start, "a rollback did not give back the tree from before its turn"

    def _program(self, ending, start):
        script = self.script("agent")
        self.session_acts(f"turn {self.turn}, {ending}:\n{script}", lambda: start(self.project, script))

    def _assert_true_patch(self, start):
        patch = self.project.folder.diff(self.turn)
        added = set(re.findall(r"^\+(user-\d+-)", patch.decode(), re.MULTILINE))
        assert added <= self.handled, "the user's work is in the session's diff"
        if start is None:
            return
        self.copy.mkdir()
        for path, (mode, text) in as_in_a_patch(start).items():
            (file := self.copy / path).parent.mkdir(parents=True, exist_ok=True)
            if stat.S_ISLNK(mode):
                file.symlink_to(text)
            else:
                file.touch(0o644 | mode & 0o100)
                file.write_text(text)
        self.copy.with_name("patch").write_bytes(patch)
        sh("git apply --allow-empty ../patch", self.copy)
        assert as_in_a_patch(tree_of(self.copy)) == as_in_a_patch(self.tree), "a patch is not what is on disk"
        shutil.rmtree(self.copy)

    def roll_back(self, turn, on_conflict, kill=None):
        """Whether it went ahead."""
        before, untouched = (
            self.tree,
            {each for each in users_lines(self.tree) if each[0] not in self.handled},
        )
        self.turn += 1

        def roll_back():
            manner = () if on_conflict == "refuse" else (on_conflict,)
            return self.project.folder.rollback(turn, self.turn, *manner)

        try:
            action = (lambda: killed_at(kill, roll_back)) if kill else roll_back
            self.session_acts(f"turn {self.turn}: back to before {turn}, {on_conflict}, kill {kill}", action)
        except Conflict:
            assert tree_of(self.project.root) == before, "a refused rollback wrote"
            return False
        if on_conflict != "overwrite":
            assert untouched <= users_lines(self.tree), "a rollback removed the user's work"
        return True

    def roll_back_and_undo(self, turn, on_conflict, kill=None):
        """Returns the tree in between."""
        before = self.tree
        went_ahead, between = self.roll_back(turn, on_conflict, kill), self.tree
        if went_ahead:
            assert self.roll_back(self.turn, "refuse"), "an undo was refused"
            assert self.tree == before, "an undo did not give back the identical tree"
        return between

    def step(self):
        kind = self.random.choice(("user", "user", "turn", "turn", "turn", "back", "undo", "kill"))
        turn, manner = (
            self.random.randint(1, self.turn or 1),
            self.random.choice(("refuse", "keep", "overwrite")),
        )
        if kind == "user":
            self.user_acts()
        elif kind == "turn" or not self.turn:
            self.take_turn()
        elif kind == "back":
            self.roll_back(turn, manner)
        elif kind == "undo":
            self.roll_back_and_undo(turn, manner)
        else:
            self.roll_back_and_undo(turn, "overwrite", kill=self.random.randint(1, 6))

    def assert_all_recoverable(self):
        missing = {line for line, _ in self.owed} - {line for line, _ in users_lines(self.tree)}
        for turn, manner in itertools.product(range(self.turn, 0, -1), ("keep", "overwrite")):
            if missing:
                missing -= {line for line, _ in users_lines(self.roll_back_and_undo(turn, manner))}
        assert not missing, "no rollback brings the user's work back"


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", "2"))))
def test_no_history_loses_the_users_work_or_blames_it_on_the_session(project, tmp_path, seed):
    project.folder.prepare(Event())
    history = History(project, seed, tmp_path / "copy")
    for _ in range(3):
        history.user_acts()
    for _ in range(STEPS):
        history.step()
    history.assert_all_recoverable()
