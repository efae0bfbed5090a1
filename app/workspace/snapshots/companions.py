"""Files that make sense only together: a database and its journals."""

from collections.abc import Iterable

from app.workspace.snapshots.entries import Edit
from app.workspace.snapshots.listings import Tree

_JOURNALS = ("-wal", "-shm", "-journal", ".wal")


def database_of(path: str) -> str:
    """The path itself, unless it is named like a journal."""
    return next((path.removesuffix(end) for end in _JOURNALS if path.endswith(end)), path)


def family_of(path: str) -> list[str]:
    """The database, then every journal that it could have."""
    database = database_of(path)
    return [database, *(database + end for end in _JOURNALS)]


def unchanged_companions(edits: Iterable[Edit], tree: Tree) -> list[Edit]:
    """These go on the record too, so that a rollback can tell whether they still fit the changed ones."""
    changed = {edit.path for edit in edits if not (edit.is_folder or edit.disposable)}
    others = {each for path in changed for each in family_of(path)} - changed
    return [Edit(path, entry, entry) for path in sorted(others) if (entry := tree.file(path))]
