"""Turns what a user asked, or an agent reported, into the imperative sentences of a commit message."""

import re

_VERBS = """
accept add adjust allow apply avoid build bump cache call catch change check clamp clarify clean close
combine compare compute configure convert copy correct count cover create declare default define delete
deprecate describe detect disable display document drop emit enable enforce ensure escape exclude expand
explain export expose extend extract fail fall fix format generate give guard handle hide ignore implement
import improve include increase inline introduce keep let limit load log lower make mark mend mention merge
migrate move normalise normalize optimise optimize parse pass pin port preserve prevent print raise read
record reduce refactor refuse reject remove rename reorder repair replace report require reset resolve
restore restrict retry return reuse revert rework rewrite round save send set show simplify skip sort speed
split stop store strip support switch teach test throw tidy translate treat trim turn update upgrade use
validate warn wrap write
"""
_IRREGULAR = """
build:built catch:caught drop:dropped fall:fell format:formatted give:gave hide:hid keep:kept let:let
log:logged make:made pin:pinned read:read reset:reset rewrite:rewrote send:sent set:set skip:skipped
speed:sped split:split stop:stopped strip:stripped teach:taught throw:threw trim:trimmed wrap:wrapped
write:wrote
"""
PAST = {
    verb: re.sub(r"e?$|(?<=[^aeiou])y$", lambda it: "ied" if it[0] == "y" else "ed", verb, count=1)
    for verb in _VERBS.split()
} | {each.split(":")[0]: each.split(":")[1] for each in _IRREGULAR.split()}
PRESENT = {past: verb for verb, past in PAST.items()} | {"written": "write", "rewritten": "rewrite"}

_MOST_CHARS = 4000
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
# What a program printed: "FAILED test_it", "WARNING: …", a ruler or a progress line.
_LOG_LINE = re.compile(r"(?m)^ *(?:(?:FAIL|PASS|ERR|WARN|SKIP|INFO|DEBUG)[A-Z]*\b|[=_.-]{3}|E  |\[\w+\] ).*")
_BREAK = re.compile(r"\n\s*(?:\n|[-*•] |\d+[.)] )|(?<=:)\n|(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?])\s+")
_COURTESY = re.compile(
    r"(?i)^(?:(?:hi|hello|hey)(?: there| \w+(?=,))?|good (?:morning|evening)|ok(?:ay)?|so|and|also|now"
    r"|then|just|please|pls|kindly|(?:can|could|would|will) (?:you|we)|(?:i|we)(?:'d| would)? (?:like|want"
    r"|need)(?: you)? to|(?:we|you) (?:should|must|have to)|let'?s|go ahead and|try to|help me(?: to)?"
    r"|when you (?:get|have) a \w+|it(?:'d| would) be \w+ (?:if you could|to)|(?:your|the) (?:task|job"
    r"|goal) is to|(?:task|todo):|done|i(?:'ve| have)?(?= \w+))(?:[\s,!:\u2014-]+|$)"
)
_WISH = re.compile(r"(?i)^(?:i|we)(?:'d| would)? (?:like|want|need) (?=an? )")
_TAIL = re.compile(
    r"(?i)[,;]? (?:please|thanks|thank you|for me|if you can|when you can|(?:and|then"
    r"|with) (?:then )?(?:(?:add|write|added|wrote) )?(?:an? |some )?(?:\w+ )?test(?:s| cases?)?"
    r"(?: for \w+)?)$"
    r"|[,;]? (?:and|then) (?:run|ran|make sure|verif\w+|confirm\w*)\b.*"
)
_VAGUE = re.compile(
    r"(?i)\w+(?: (?:it|this|that|them|these|the|all|my|our|a|up|failing|broken|bugs?|issues?|problems?"
    r"|errors?|tests?|checks?|suite|build|ci|pass|green|work|code|plan|fix|changes?|following|sure\b.*"
    r"|#?\d+))*"
)
_TALK = re.compile(
    r"(?i)\b(?:i|me|my|you|your|please|thanks|reviewer|don't|do not|make sure|all of these)\b|[?:]$"
    r"|\b(?:tests?|suite|checks?|everything)\b.*\b(?:pass|passe[sd]|passing|green)\b"
    r"|^(?:ran|run|verified|look|see|should) "
)
_OPENERS = r"(?:The|An?|This|Every|Each|All|When|It|There|Our|We|Some)(?= |$)"
_CODE = re.compile(r"`[\w.()]+`|[\w.]+\(\)|\b[a-z]+(?:_[a-z]|[A-Z])\w+")
_PRONOUN = re.compile(
    r"\w+ (?P<word>it|them|(?:both|this|that|these|those)(?= (?:by|to|so|in|with)\b|$))(?: |$)"
)
_SHOULD = re.compile(
    r"(?i)(?P<who>(?:[^`,]|`[^`]*`){2,50}?) (?:should|must|needs to) (?!not |never )(?:also )?(?P<what>.+)"
)
_NOW = re.compile(r"(?P<who>.{2,50}?) now (?P<verb>\w+?)(?P<ending>ies|es|s) (?P<what>.+)")
# Where a long sentence can end, best first.
_JOINTS = (
    r"[;:] | [-\u2013\u2014] | \(|,? (?:so|because|since|which|but|instead|rather|e\.g\.|such as|like) ",
    r", |,? (?:and|that|when|if|by|while|using|without) ",
    r" (?:with|for|in|to|from|on|of|at|as) ",
    r" ",
)
_LEAST_WORDS = 3


def sentences(text: str) -> list[str]:
    prose = _FENCED.sub("\n\n", text[:_MOST_CHARS].replace("\r\n", "\n").replace("\u2019", "'"))
    prose = _LOG_LINE.sub("", prose)
    prose = re.sub(r"(?m)^#+ +(.*)", r"\n\1\n", re.sub(r"\*\*(\S[^*\n]*)\*\*", r"\1", prose))
    return [each for part in _BREAK.split(f"\n{prose}") if (each := " ".join(part.split()))]


def as_order(sentence: str) -> str | None:
    """The sentence as an order to change something: "Could you add X?" and "I added X." give "Add X"."""
    text = _WISH.sub("add ", sentence).rstrip(".!?: ")
    while (bare := _TAIL.sub("", _WISH.sub("add ", _COURTESY.sub("", text)))) != text:
        text = bare
    first, _, rest = text.partition(" ")
    if (verb := PRESENT.get(first.lower())) and rest:
        rest = re.sub(r"(?<= and )\w+(?= (?:an?|the|it|its) )", lambda it: PRESENT.get(it[0], it[0]), rest)
        return f"{verb.capitalize()} {rest}"
    if wish := _SHOULD.fullmatch(text):
        return f"Make {in_mid_sentence(wish['who'])} {wish['what'].removeprefix('be ')}"
    if result := _NOW.fullmatch(text):
        stem = result["verb"]
        if verb := next((each for each in (stem, f"{stem}e", f"{stem}y") if each in PAST), None):
            return f"Make {in_mid_sentence(result['who'])} {verb} {result['what']}"
    is_noun = re.match(r"(?:\w+ )?(?:is|are|was|has|fails|does|doesn't|crashes|returns)\b", rest)
    return f"{first.capitalize()} {rest}" if first.lower() in PAST and rest and not is_noun else None


def is_vague(order: str) -> bool:
    """Such as "Fix it" or "Make the failing tests pass"."""
    return bool(_VAGUE.fullmatch(order))


def as_fact(sentence: str) -> str | None:
    """The sentence, if it tells about the code and is no talk between a user and an agent."""
    text = sentence if sentence.startswith("I ") else _COURTESY.sub("", sentence)
    if _TALK.search(text) or len(text.split()) < _LEAST_WORDS:
        return None
    return re.sub(rf"^{_OPENERS}", lambda it: it[0].capitalize(), text, flags=re.IGNORECASE)


def adds_named_code(order: str) -> bool:
    return bool(re.match(r"(?:Add|Create|Implement|Introduce) (?:an? |the )?(?:new )?`", order))


def first_name(text: str) -> str | None:
    """Of a function, a class or the like."""
    return found[0] if (found := _CODE.search(text)) else None


def with_object(order: str, name: str | None) -> str | None:
    """None for "Simplify both" or "Move it to the top", unless `name` can take the place of "it"."""
    found = _PRONOUN.match(order)
    if found and found["word"] == "it" and name:
        return order.replace(" it", f" {name}", 1)
    return None if found else order


def without_reason(order: str) -> tuple[str, str]:
    """The order, and as a sentence any reason that it gives."""
    order, *reasons = re.split(r",? (?:since|because) |, (?=(?:it|they|this) )", order, maxsplit=1)
    return order, "".join(
        re.sub(r"^[a-z]+(?= )", lambda it: it[0].capitalize(), f"{each}.") for each in reasons
    )


def in_mid_sentence(text: str) -> str:
    return re.sub(rf"^{_OPENERS}", lambda it: it[0].lower(), text)


def shortened(order: str, limit: int) -> str:
    """Ends it where a clause ends, and never inside quotes or brackets."""
    if len(order) <= limit:
        return order
    for joint in _JOINTS:
        starts = (order[: found.start()] for found in re.finditer(joint, order))
        if fitting := [each for each in starts if limit // 3 <= len(each) <= limit and _is_whole(each)]:
            return fitting[-1]
    return order[:limit]


def _is_whole(text: str) -> bool:
    closed = text.count("(") == text.count(")") and not (text.count("`") % 2 or text.count('"') % 2)
    return closed and not re.search(r"(?:,| (?:an?|the|and|or|to|of|in|for|with|that|is))$", text)
