"""What is particular to PostgreSQL's driver, which is imported only if it is used."""

from typing import Any

from psycopg import Cursor


class LeanCursor(Cursor[Any]):
    @property
    def description(self) -> Any:
        """SQLAlchemy reads only names and types. The driver's own description costs as much as the query."""
        result = self.pgresult
        if not (result and result.nfields):
            return None
        return [((result.fname(each) or b"").decode(), result.ftype(each)) for each in range(result.nfields)]


OPTIONS: dict[str, object] = {
    "connect_timeout": 3,
    # This frees the rows of a process that froze in mid-transaction.
    "options": "-c idle_in_transaction_session_timeout=5000",
    "cursor_factory": LeanCursor,
}
