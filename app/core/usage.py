"""What a run, review or judgement spent."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ShownUsage:
    """What was spent. Null means unknown. If `incomplete`, a run was cut off and these are lower bounds."""

    tokens: int | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    seconds: float
    incomplete: bool


@dataclass(frozen=True, slots=True)
class Usage:
    """None means unknown, and a sum with an unknown part is unknown. Input includes cached tokens."""

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost_usd: float | None = 0.0
    seconds: float = 0.0
    incomplete: bool = False  # a run was cut off before it reported all, so this is a lower bound

    @property
    def tokens(self) -> int | None:
        return _sum(self.input_tokens, self.output_tokens)

    @property
    def is_paid(self) -> bool:
        return bool(self.tokens or self.cost_usd)

    def shown(self) -> ShownUsage:
        def known[Amount: (int, float)](amount: Amount | None) -> Amount | None:
            return None if self.incomplete and not amount else amount  # a lower bound of 0 says nothing

        tokens = known(self.tokens), known(self.input_tokens), known(self.output_tokens)
        return ShownUsage(*tokens, known(self.cost_usd), self.seconds, self.incomplete)

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            _sum(self.input_tokens, other.input_tokens),
            _sum(self.output_tokens, other.output_tokens),
            _sum(self.cost_usd, other.cost_usd),
            self.seconds + other.seconds,
            self.incomplete or other.incomplete,
        )


UNKNOWN_USAGE = Usage(None, None, None)
CUT_OFF_USAGE = Usage(incomplete=True)


def _sum[Amount: (int, float)](left: Amount | None, right: Amount | None) -> Amount | None:
    return None if left is None or right is None else left + right
