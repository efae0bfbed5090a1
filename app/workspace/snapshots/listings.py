"""Folders in the store. A folder's entry names its listing by digest, so sessions share what is alike."""

import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from app.workspace.snapshots.contents import Contents, digest_of
from app.workspace.snapshots.entries import Entry, Unkept

# A long listing is stored in parts, so that a change to one file stores only that file's part again.
_PART = 64
_AT_RISK = ("large", "unreadable", "changing", "below")

Listing = dict[str, Entry]


def read_listing(contents: Contents, folder: Entry | None) -> Listing:
    if folder is None or not folder.listing:
        return {}
    stored = json.loads(contents.get(folder.listing))
    parts = [stored] if isinstance(stored, dict) else [json.loads(contents.get(each)) for each in stored]
    return {name: Entry(*fields) for part in parts for name, fields in part.items()}


def parts_of(contents: Contents, folder: Entry) -> list[str]:
    stored = json.loads(contents.get(folder.listing))
    return [] if isinstance(stored, dict) else list(stored)


def sealed(contents: Contents, folder: Entry, listing: Listing) -> Entry:
    """Store a listing, and return its folder's entry.

    The fingerprint covers the names, modes and content of the files that are neither ignored nor litter.
    """
    ordered = sorted(listing.items())
    parts: list[Listing] = [{} for _ in range(2 ** (len(ordered) // _PART).bit_length())]
    for name, entry in ordered:
        parts[zlib.crc32(ascii(name).encode()) % len(parts)][name] = entry
    digests = [contents.put(json.dumps(part).encode()) for part in parts]
    shown = [
        (name, entry.fingerprint) if entry.is_plain_folder else (name, entry.mode, entry.digest)
        for name, entry in ordered
        if (entry.fingerprint if entry.is_plain_folder else not (entry.ignored or entry.litter))
    ]
    at_risk: Unkept = "below" if any(entry.unkept in _AT_RISK for entry in listing.values()) else ""
    return folder._replace(
        listing=digests[0] if len(digests) == 1 else contents.put(json.dumps(digests).encode()),
        fingerprint=digest_of(json.dumps(shown).encode()) if shown else "",
        unkept=folder.unkept if folder.unkept in ("disposable", "large") else at_risk,
    )


def walk(
    contents: Contents, top: Entry | None, enter: Callable[[Entry], bool]
) -> Iterator[tuple[str, Entry]]:
    """Each path with its entry. A plain folder's path ends in a slash, and `enter` says whether to go in."""
    waiting = [("", top)]
    while waiting:
        folder, entry = waiting.pop()
        for name, each in read_listing(contents, entry).items():
            path = f"{folder}{name}/" if each.is_plain_folder else folder + name
            yield path, each
            if each.is_plain_folder and enter(each):
                waiting.append((path, each))


def at_risk(contents: Contents, top: Entry | None) -> list[tuple[str, Entry]]:
    """The user's files and folders that the snapshot does not hold."""
    if top is None or top.unkept != "below":
        return []
    found = walk(contents, top, lambda folder: folder.unkept == "below")
    return sorted(each for each in found if each[1].unkept in _AT_RISK and each[1].unkept != "below")


def without_litter_marks(contents: Contents, top: Entry, paths: Iterable[str]) -> Entry:
    """The same snapshot, in which these files are no longer a check's."""
    below: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        name, _, rest = path.partition("/")
        below[name].append(rest)
    listing = read_listing(contents, top)
    for name, rests in below.items():
        entry = listing[name]
        is_folder = entry.is_plain_folder
        listing[name] = (
            without_litter_marks(contents, entry, rests) if is_folder else entry._replace(litter=False)
        )
    return sealed(contents, top, listing)


class Tree:
    """Looks paths up in one snapshot."""

    def __init__(self, contents: Contents, top: Entry | None) -> None:
        self._contents = contents
        self._listings = {"": read_listing(contents, top)}

    def file(self, path: str) -> Entry | None:
        *folders, name = path.split("/")
        at = ""
        for each in folders:
            above, at = self._listings[at], f"{at}{each}/"
            if at not in self._listings:
                self._listings[at] = read_listing(self._contents, above.get(each))
        entry = self._listings[at].get(name)
        return None if entry is None or entry.is_plain_folder else entry
