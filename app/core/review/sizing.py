"""How much a model can be sent, and how to tell that it did not read it all."""

import re
from dataclasses import dataclass

from app.core.text import size_of

ASSUMED_CONTEXT_TOKENS = 128_000  # until the model refuses that much
BYTES_A_TOKEN = 3  # on the safe side: code takes nearer 4
LARGEST_QUESTION_BYTES = 300_000  # attention thins out long before a large context is full
MOST_REPLY_TOKENS = 8000
LEAST_TOOL_BYTES = 3000

_SMALLEST_CONTEXT_TOKENS = 256
# Tokenizers split text at least here, and then further.
_WORDS = re.compile(r"[^\r\n\w]?[^\W\d]+|\d{1,3}| ?[^\s\w]+[\r\n]*|\s+")


@dataclass(frozen=True, slots=True)
class Room:
    """In bytes."""

    messages: int  # for the instructions, the history and the question together
    tools: int  # for the tools and their results; 0 if they would crowd out the question

    @classmethod
    def of(cls, context_tokens: int) -> Room:
        total = (context_tokens - min(context_tokens // 5, MOST_REPLY_TOKENS)) * BYTES_A_TOKEN
        tools = total // 5 if total // 5 >= LEAST_TOOL_BYTES else 0
        return cls(total - tools, tools)

    def for_question(self, used: int) -> int:
        return min(self.messages - used, LARGEST_QUESTION_BYTES)


def smaller_context(context_tokens: int, sent_bytes: int, read_tokens: int | None) -> int:
    """The next guess, after a request was refused or was cut to `read_tokens`."""
    if read_tokens and read_tokens < context_tokens:
        return read_tokens
    too_many = min(context_tokens, sent_bytes // BYTES_A_TOKEN * 5 // 4)
    return too_many // 2 if too_many > 16_000 else too_many * 3 // 4


def was_cut(sent: str, input_tokens: int | None) -> bool:
    """Whether the input that a reply reports, cached tokens included, shows that the request was cut."""
    if not input_tokens or input_tokens < _SMALLEST_CONTEXT_TOKENS:
        return False  # no context is that small, so the server does not really count
    fewest = min(size_of(sent) // 4, len(_WORDS.findall(sent)))
    # A request that was only a little too long shows by filling a context of a usual size to the brim.
    brim = 1 << (input_tokens - 1).bit_length()
    return input_tokens < fewest * 3 // 4 or (brim >= 2048 and brim - input_tokens <= 4)
