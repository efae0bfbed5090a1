"""How a repository words its subjects and names its branches."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import PurePosixPath

from app.core.commits.english import PAST, PRESENT, shortened

SUBJECT_CHARS = 72
BRANCH_CHARS = 50
_TYPES = "feat|fix|docs|tests?|refactor|perf|chore|build|ci|style|revert"
_TYPED = re.compile(rf"(?P<type>{_TYPES})(?:\((?P<scope>[^)]+)\))?!?: ")
_PREFIX = re.compile(r"[\w./,*-]+(?:\([^)]+\))?!?: |\[[\w./ -]+\] ")
_ROUTINE = re.compile(r"(?i)merge |revert |wip\b|bump\w* |release\w* |\w+\((?:deps|release)|v?\d+\.\d+")
_TYPES_BY_PATH = {
    "docs": re.compile(r"(?i)(?:^|/)docs?/|\.(?:md|rst|adoc)$"),
    "test": re.compile(r"(?:^|/)(?:tests?/|__tests__/|test_)|[._](?:test|spec)\.\w+$"),
    "ci": re.compile(r"^\.(?:github/workflows/|gitlab-ci|circleci/)"),
}
_TYPES_BY_VERB = {
    "fix": "fix mend repair correct resolve prevent avoid stop handle guard reject refuse keep preserve",
    "refactor": "refactor rename move extract simplify inline split tidy clean reorder rework",
    "perf": "speed optimise optimize",
    "chore": "bump upgrade pin remove delete drop",
}
_FOLDERS = {"feat": ("feat", "feature"), "fix": ("fix", "bugfix")}
_FILLERS = frozenset(("a", "an", "the", "its", "s", "small", "new"))
_JOINING = frozenset(
    (
        "and",
        "or",
        "to",
        "of",
        "in",
        "for",
        "with",
        "on",
        "when",
        "from",
        "by",
        "is",
        "as",
        "that",
        "which",
        "if",
    )
)


@dataclass(frozen=True, slots=True)
class Log:
    """Subjects, newest first."""

    recent: tuple[str, ...] = ()
    related: tuple[str, ...] = ()  # of commits to the files that the work changes

    @property
    def examples(self) -> list[str]:
        """Without those that tools write."""
        return [each for each in self.recent if not _ROUTINE.match(each)]

    def mostly(self, holds: Callable[[str], object]) -> bool:
        examples = self.examples
        return 2 * sum(bool(holds(each)) for each in examples) > len(examples)


def styled(order: str, paths: Sequence[str], log: Log, mends: bool = False) -> str:
    """An imperative sentence, with the prefix, case, tense and full stop that most of the log has."""
    prefix = _prefix(order, paths, log, mends)
    if not log.mostly(lambda it: "`" in it):
        order = order.replace("`", "")
    verb, _, rest = order.partition(" ")
    if prefix.startswith(verb.lower()):  # "fix: fix" stutters
        verb = {"Fix": "Resolve", "Refactor": "Rework"}.get(verb, verb)
    if log.mostly(lambda it: _first_word(it).lower() in PRESENT.keys() - PAST.keys()):
        verb = PAST.get(verb.lower(), verb).capitalize()
    if log.mostly(lambda it: _first_word(it).islower()):
        verb = verb.lower()
    stop = "." if log.mostly(lambda it: it.endswith(".")) else ""
    return prefix + shortened(f"{verb} {rest}", SUBJECT_CHARS - len(prefix + stop)) + stop


def branch_name(subject: str, existing: Collection[str]) -> str:
    """A free name, in a folder such as `fix/` if other branches are."""
    typed, bare = _TYPED.match(subject), _without_prefix(subject)
    kind = typed["type"] if typed else _type_of_verb(bare)
    folders = {each.partition("/")[0] for each in existing if "/" in each}
    folder = next((f"{each}/" for each in _FOLDERS.get(kind, (kind,)) if each in folders), "")
    plain = re.sub(r"[\u0300-\u036f']", "", unicodedata.normalize("NFKD", bare.lower()))
    words = [
        each
        for each in re.findall(r"[^\W_]+(?:-[^\W_]+)*", unicodedata.normalize("NFC", plain))
        if each not in _FILLERS
    ]
    if folder and words[1:] and words[0] == kind:
        del words[0]
    if len("-".join(words)) > BRANCH_CHARS:
        fitting = [end for end in range(1, len(words)) if len("-".join(words[:end])) <= BRANCH_CHARS]
        at_joints = [end for end in fitting if end > 2 and words[end] in _JOINING]
        words = words[: (at_joints or fitting or [1])[-1]]
    while words[1:] and words[-1] in _JOINING:
        words.pop()
    words = [each for each in words if each != "that"]
    name = folder + ("-".join(words)[:BRANCH_CHARS] or "change")
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(each for each in names if each not in existing and each not in folders)


def _prefix(order: str, paths: Sequence[str], log: Log, mends: bool) -> str:
    if log.mostly(_TYPED.match):
        by_path = (kind for kind, rule in _TYPES_BY_PATH.items() if paths and all(map(rule.search, paths)))
        kind = next(by_path, "fix" if mends else _type_of_verb(order))
        scopes = [found["scope"] for each in log.related if (found := _TYPED.match(each)) and found["scope"]]
        is_scoped = scopes and log.mostly(lambda it: (found := _TYPED.match(it)) and found["scope"])
        return f"{kind}({_commonest(scopes)}): " if is_scoped else f"{kind}: "
    if not (paths and log.mostly(_area)):
        return ""
    if areas := [area for each in log.related if (area := _area(each))]:
        return _commonest(areas)
    path = PurePosixPath(paths[0])
    area = path.parent.name or path.stem
    return f"[{area}] " if log.mostly(lambda it: it.startswith("[")) else f"{area}: "


def _area(subject: str) -> str:
    """Such as "net/http: ". A ticket's number is no area: it is another change's."""
    found = _PREFIX.match(subject)
    return found[0] if found and not re.search(r"-\d", found[0]) else ""


def _type_of_verb(order: str) -> str:
    word = _first_word(order).lower()
    verb = PRESENT.get(word, word)
    return next((kind for kind, verbs in _TYPES_BY_VERB.items() if verb in verbs.split()), "feat")


def _without_prefix(subject: str) -> str:
    return subject[found.end() :] if (found := _PREFIX.match(subject)) else subject


def _first_word(subject: str) -> str:
    return _without_prefix(subject).partition(" ")[0]


def _commonest(names: Sequence[str]) -> str:
    return Counter(names).most_common(1)[0][0]
