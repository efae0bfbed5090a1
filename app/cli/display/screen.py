"""The one way to standard output: wrapped and coloured on a terminal, plain in a pipe, and always inert."""

import io
import json
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from app.cli.display.inert import inert, one_line

LABEL_WIDTH = 10


class Screen:
    def __init__(self, stderr: bool = False) -> None:
        file = sys.stderr if stderr else sys.stdout
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(errors="replace")
        self.is_terminal = file.isatty()
        self.console = Console(
            stderr=stderr, force_terminal=self.is_terminal, markup=False, emoji=False, highlight=False
        )

    def say(self, text: str = "", style: str = "", lead: str = "", lead_style: str = "") -> None:
        """`lead` starts the first line, and the others hang under its end."""
        body = Text(inert(text), style)
        width = max(20, self.console.width - len(lead))
        lines = body.wrap(self.console, width) if self.is_terminal else body.split(allow_blank=True)
        margins = (Text(lead, lead_style), Text(" " * len(lead)))
        self.print(Text.assemble(margins[number > 0], line) for number, line in enumerate(lines))

    def brief(self, text: str, style: str = "", lead: str = "", lead_style: str = "") -> None:
        """Exactly one line."""
        line = Text.assemble((lead, lead_style), (one_line(text[:1000]), style))
        line.truncate(self.console.width if self.is_terminal else 200, overflow="ellipsis")
        self.print([line])

    def field(self, label: str, text: str, style: str = "") -> None:
        self.say(text, style, label.ljust(LABEL_WIDTH), "dim")

    def commands(self, *commands: str) -> None:
        """Never wrapped, so that they can be copied."""
        for number, command in enumerate(commands):
            label = ("or" if number else "Next").ljust(LABEL_WIDTH)
            self.print([Text.assemble((label, "dim"), (inert(command), "cyan"))])

    def fitted(self, line: Text) -> Text:
        """Cut to a terminal's width. In a pipe it stays whole."""
        if self.is_terminal:
            line.truncate(self.console.width, overflow="ellipsis")
        return line

    def print(self, lines: Iterable[Text]) -> None:
        lines = list(lines)
        for line in lines:
            line.rstrip()
        self.console.print(Text("\n").join(lines), soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)
