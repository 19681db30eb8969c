"""The audit log inside a ledger. Each entry is chained to the one before by a keyed hash, so an edit shows."""

import hashlib
import hmac
import json
import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction

from covey_core.wire.messages import Checkpoint

_FIRST_CHAIN = "0" * 64  # What the first entry is chained to.


@dataclass(frozen=True)
class AuditEntry:
    """One event, with its cost and the size and hash of anything that was sent."""

    number: int
    time: str
    study: str | None
    event: str
    detail: str
    rho: Fraction
    total_rho: Fraction  # Of this entry and all before it.
    n_bytes: int
    sha256: str | None


class AuditLog:
    """A ledger's audit table. Its writes are part of the caller's transaction."""

    def __init__(self, db: sqlite3.Connection, key: bytes) -> None:
        self._db = db
        self._key = key

    def _seal(self, *parts: object) -> str:
        return hmac.new(self._key, json.dumps(parts, default=str).encode(), "sha256").hexdigest()

    def _last(self) -> tuple[int, Fraction, str]:
        """The last entry's number, total ρ and chain."""
        row = self._db.execute("SELECT number, total_rho, chain FROM audit ORDER BY number DESC LIMIT 1").fetchone()
        if row is None:
            return 0, Fraction(), _FIRST_CHAIN
        number, total_rho, chain = row
        return number, Fraction(total_rho), chain

    def add(
        self, study: str | None, event: str, detail: str, rho: Fraction = Fraction(), sent: bytes = b"", after: int = 0
    ) -> None:
        """Append an entry. `after` skips the numbers of entries that a restore has lost."""
        number, total, chain = self._last()
        now = datetime.now(UTC).isoformat(timespec="seconds")
        digest = hashlib.sha256(sent).hexdigest() if sent else None
        row = max(number, after) + 1, now, study, event, detail, str(rho), str(total + rho), len(sent), digest
        self._db.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, self._seal(chain, *row)))

    def entries(self) -> list[AuditEntry]:
        """All entries, oldest first."""
        rows = self._db.execute("SELECT * FROM audit ORDER BY number")
        return [
            AuditEntry(number, time, study, event, detail, Fraction(rho), Fraction(total), n_bytes, sha256)
            for number, time, study, event, detail, rho, total, n_bytes, sha256, _ in rows
        ]

    def latest_detail(self, event: str) -> str | None:
        """The detail of the last entry with this event, if there is one."""
        row = self._db.execute("SELECT detail FROM audit WHERE event = ? ORDER BY number DESC", (event,)).fetchone()
        return str(row[0]) if row else None

    def first_edit(self) -> int | None:
        """The first entry that was changed, or that follows one that was removed."""
        previous = _FIRST_CHAIN
        for *row, chain in self._db.execute("SELECT * FROM audit ORDER BY number").fetchall():
            if chain != self._seal(previous, *row):
                return int(row[0])
            previous = chain
        return None

    def checkpoint(self) -> Checkpoint:
        """The log's present state, sealed."""
        number, total, chain = self._last()
        seal = self._seal("mark", number, total, chain)
        return Checkpoint(number=number, total_rho=str(total), chain=chain, seal=seal)

    def is_own(self, checkpoint: Checkpoint) -> bool:
        """Whether this site sealed the checkpoint."""
        return hmac.compare_digest(
            checkpoint.seal, self._seal("mark", checkpoint.number, checkpoint.total_rho, checkpoint.chain)
        )

    def lacks(self, checkpoint: Checkpoint) -> bool:
        """Whether this site once had an entry that the log has lost, and that the operator has not yet heard of."""
        if not self.is_own(checkpoint) or checkpoint.number == 0:
            return False
        known = "SELECT 1 FROM audit WHERE (number = ?1 AND chain = ?2) OR (number > ?1 AND event = 'resumed')"
        return self._db.execute(known, (checkpoint.number, checkpoint.chain)).fetchone() is None
