"""Rewrites a command's pipelines so that they hide no failure.

Bash's `pipefail` is too blunt: it would turn `! tests | grep FAIL` round, and fail `tests | head` for the
broken pipe. So `a | b` becomes `{ a | { b; drain; }; status; }`, and all else stays as it was written.
"""

import re
from dataclasses import dataclass, field

# Draining lets a writer run to its end though its reader has left. Only an endless one, such as `yes`,
# gets past the limit to a broken pipe (141), and that is no failure. Nor is a grep that filters all out.
PIPE_FUNCTIONS = r"""
_autopilot_drain() {
    local status=$? byte
    if read -r -n 1 byte; then command -p head -c 33554432 >/dev/null; fi
    return $status
}
_autopilot_status() {
    local codes=("${PIPESTATUS[@]}") stage status=0
    for stage in "${!codes[@]}"; do
        case ${codes[stage]}:${1:stage:1} in
            0:* | 141:[wg] | 1:g) ;;
            *) status=${codes[stage]} ;;
        esac
    done
    return $status
}
"""
_GREPS = {"grep", "egrep", "fgrep", "zgrep", "rg"}
_CLOSERS = {"{": "}", "if": "fi", "for": "done", "select": "done", "while": "done", "until": "done"}
_BEFORE_COMMAND = {"then", "elif", "else", "do", "time"}
_BLANK = re.compile(r"(?:[ \t]|\\\n|#[^\n]*)*")
_OPERATOR = re.compile(r"&&|\|\||\|&|;;&?|;&|&(?!>)|[|;()\n]")
_HERE_DOCUMENT = re.compile(r"""\d*<<(-?)[ \t]*((?:[^\s;&|()<>'"]|'[^']*'|"[^"]*")+)""")
_REDIRECTION = re.compile(r"\d*(?:<<<|&>>?|[<>]&|>\||>>|<>|[<>](?!\())")
_LITERAL = re.compile(r"\\.|'[^']*'|\$'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`", re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+\+?=")


def with_honest_pipes(command: str) -> str:
    if "|" not in command or "PIPESTATUS" in command:  # the latter looks after its own pipes
        return command
    parser = _Parser(command)
    try:
        parser.commands(until="")
    except _Unreadable, RecursionError:
        return f"set -o pipefail; {command}"  # most likely a syntax error, which bash will name
    pieces, done = [], 0
    for position, text in sorted(parser.insertions, key=lambda each: each[0]):
        pieces += [command[done:position], text]
        done = position
    return "".join(pieces) + command[done:]


class _Unreadable(Exception):
    pass


@dataclass
class _Stage:
    start: int
    end: int
    program: str = ""


@dataclass
class _Parser:
    """Knows just enough of bash's grammar to find where each stage of each pipeline starts and ends."""

    text: str
    at: int = 0
    insertions: list[tuple[int, str]] = field(default_factory=list)
    _here_documents: list[tuple[str, str]] = field(default_factory=list)

    def commands(self, until: str) -> str:
        """Read up to and including a closing word or bracket, and return it. "" is the end of the text."""
        stages: list[_Stage] = []
        negated = piped = False
        while True:
            start, token = self._token()
            in_stage = bool(stages) and not piped
            at_command = not in_stage or stages[-1].program == "("
            closes = token == until and (at_command or token in ("", ")"))
            if closes or (until == "esac" and token in (";;", ";&", ";;&")):
                self._rewrite(stages, plain=negated)
                return token
            if token in ("", ")"):
                raise _Unreadable
            if token in ("|", "|&"):
                piped = True
            elif token in (";", "&", "&&", "||", "\n"):
                if not piped:
                    self._rewrite(stages, plain=negated or token == "&")
                    stages, negated = [], False
            elif not stages and token == "!":
                negated = True
            elif at_command and not piped and token in _BEFORE_COMMAND:
                self._rewrite(stages, plain=negated)
                stages, negated = [], negated and not stages
            else:
                if not in_stage:
                    stages.append(_Stage(start, start))
                piped = False
                self._extend(stages[-1], token)

    def _extend(self, stage: _Stage, token: str) -> None:
        """Add a word to a stage, or the whole compound command that the word opens. Its program is "("."""
        opens = stage.program in ("", "(", "function")
        if token == "(" and self.text.startswith("(", self.at):
            self._skip_brackets("(", ")")
        elif token == "(":
            self.commands(until=")")
        elif opens and token in _CLOSERS:
            self.commands(until=_CLOSERS[token])
        elif opens and token == "[[":
            self._skip_to("]]")
        elif opens and token == "case":
            self._skip_to("in")
            while self._skip_to(")", "esac") == ")" and self.commands(until="esac") != "esac":
                pass
        else:
            if not stage.program and not _ASSIGNMENT.match(token):
                stage.program = token.rpartition("/")[2]
            stage.end = self.at
            return
        stage.program, stage.end = "(", self.at

    def _rewrite(self, stages: list[_Stage], plain: bool) -> None:
        if plain or len(stages) < 2 or stages[-1].program in _GREPS:
            return
        # A letter for each stage: a grep, another writer, or the last.
        kinds = "".join("g" if each.program in _GREPS else "w" for each in stages[:-1]) + "l"
        self.insertions.append((stages[0].start, "{ "))
        for each in stages[1:]:
            self.insertions += [(each.start, "{ "), (each.end, "; _autopilot_drain; }")]
        self.insertions.append((stages[-1].end, f"; _autopilot_status {kinds}; }}"))

    def _skip_to(self, *wanted: str) -> str:
        while (token := self._token()[1]) not in wanted:
            if not token:
                raise _Unreadable
        return token

    def _token(self) -> tuple[int, str]:
        self._take(_BLANK)
        start = self.at
        if operator := self._take(_OPERATOR):
            if operator[0] == "\n":
                self._skip_here_documents()
            return start, operator[0]
        if here := self._take(_HERE_DOCUMENT):
            self._here_documents.append(("\t*" if here[1] else "", re.sub(r"""['"\\]""", "", here[2])))
        elif not self._take(_REDIRECTION):
            self._skip_word()
        return start, self.text[start : self.at]

    def _skip_word(self) -> None:
        while self.at < len(self.text):
            if self.text.startswith(("<(", ">("), self.at):
                self.at += 2
                self.commands(until=")")
            elif self.text[self.at] in " \t\n;&|()<>":
                return
            else:
                self._skip_piece()

    def _skip_piece(self, quoted: bool = False) -> None:
        """One character, or all of the quotation or substitution that starts here."""
        if self.at >= len(self.text):
            raise _Unreadable
        ahead = self.text[self.at : self.at + 3]
        if (not quoted or ahead[0] in "\\`") and self._take(_LITERAL):
            return
        self.at += 2 if ahead.startswith(("$(", "${")) else 1
        if ahead == "$((":
            self._skip_brackets("(", ")")
        elif ahead.startswith("$("):
            self.commands(until=")")
        elif ahead.startswith("${"):
            self._skip_brackets("{", "}")
        elif ahead[0] == '"':
            while not self.text.startswith('"', self.at):
                self._skip_piece(quoted=True)
            self.at += 1

    def _skip_brackets(self, opening: str, closing: str) -> None:
        depth = 1
        while depth:
            depth += self.text.startswith(opening, self.at) - self.text.startswith(closing, self.at)
            self._skip_piece()

    def _skip_here_documents(self) -> None:
        for indent, word in self._here_documents:
            end = re.compile(f"^{indent}{re.escape(word)}$\n?", re.MULTILINE).search(self.text, self.at)
            self.at = end.end() if end else len(self.text)
        self._here_documents.clear()

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found
