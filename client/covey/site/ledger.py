"""A site's durable record: what it approved, what it spent, what it last sent, whom it trusts, and the audit log."""

import hashlib
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

from covey_core.errors import ConfigError, Refusal
from covey_core.messages import Proposal
from covey_core.privacy.accounting import NoisePlan
from covey_core.queries.query import BUDGET_PARTS
from covey_core.rounds import RoundRequest

# Step n takes a ledger from version n to n + 1.
_MIGRATIONS = [
    [
        """CREATE TABLE studies (
            id TEXT PRIMARY KEY, dataset TEXT NOT NULL, source TEXT, proposal TEXT NOT NULL,
            rho TEXT NOT NULL, spent INTEGER NOT NULL DEFAULT 0, open INTEGER NOT NULL DEFAULT 1,
            attempt INTEGER NOT NULL DEFAULT 0, mask_secret BLOB, roster_digest TEXT,
            round INTEGER NOT NULL DEFAULT 0, request_digest TEXT, answer BLOB)""",
        "CREATE TABLE pins (site TEXT PRIMARY KEY, identity_key TEXT NOT NULL UNIQUE)",
        """CREATE TABLE audit (
            number INTEGER PRIMARY KEY, time TEXT NOT NULL, study TEXT, event TEXT NOT NULL,
            detail TEXT NOT NULL, rho TEXT NOT NULL, bytes INTEGER NOT NULL, sha256 TEXT)""",
    ]
]


@dataclass(frozen=True)
class Entry:
    """An approved study, and how far it has come."""

    proposal: Proposal
    open: bool
    spent: int
    attempt: int
    mask_secret: bytes
    roster_digest: str | None
    round: int
    request_digest: str | None
    answer: bytes


@dataclass(frozen=True)
class AuditEntry:
    time: str
    study: str | None
    event: str
    detail: str
    rho: Fraction
    n_bytes: int
    sha256: str | None


class Ledger:
    """Without a path it lives in memory, for a simulation."""

    def __init__(self, path: Path | None = None) -> None:
        try:
            self._db = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None)
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
                self._db.execute(f"PRAGMA {pragma}")
            with self._transaction():
                (version,) = self._db.execute("PRAGMA user_version").fetchone()
                if version > len(_MIGRATIONS):
                    raise ConfigError(f"{path} was written by a newer Covey")
                for reached, statements in enumerate(_MIGRATIONS[version:], version + 1):
                    for statement in (*statements, f"PRAGMA user_version = {reached}"):
                        self._db.execute(statement)
        except sqlite3.DatabaseError as error:
            raise ConfigError(f"cannot open the ledger {path}: {error}") from None

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def _log(self, study: str | None, event: str, detail: str, rho: Fraction = Fraction(), sent: bytes = b"") -> None:
        now, digest = (
            datetime.now(UTC).isoformat(timespec="seconds"),
            hashlib.sha256(sent).hexdigest() if sent else None,
        )
        row = now, study, event, detail, str(rho), len(sent), digest
        self._db.execute("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)

    def note(self, study: str, event: str, detail: str) -> None:
        self._log(study, event, detail)

    def audit(self) -> list[AuditEntry]:
        rows = self._db.execute("SELECT time, study, event, detail, rho, bytes, sha256 FROM audit ORDER BY number")
        return [
            AuditEntry(time, study, event, text, Fraction(rho), n, sha)
            for time, study, event, text, rho, n, sha in rows
        ]

    def pins(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT site, identity_key FROM pins"))

    def pin(self, site: str, identity_key: str | None) -> None:
        with self._transaction():
            self._db.execute("DELETE FROM pins WHERE site = ?", (site,))
            if identity_key in self.pins().values():
                raise ConfigError("that key is already pinned for another site")
            if identity_key:
                self._db.execute("INSERT INTO pins VALUES (?, ?)", (site, identity_key))
            self._log(None, "pinned" if identity_key else "unpinned", f"{site} {identity_key or ''}".strip())

    def entry(self, study_id: str) -> Entry | None:
        columns = "proposal, open, spent, attempt, mask_secret, roster_digest, round, request_digest, answer"
        row = self._db.execute(f"SELECT {columns} FROM studies WHERE id = ?", (study_id,)).fetchone()
        return Entry(Proposal.model_validate_json(row[0]), bool(row[1]), *row[2:]) if row else None

    def committed(self, dataset: str, source: Path | None = None) -> Fraction:
        """The ρ that ended studies spent, and that open ones have reserved, under this name or from this file."""
        rows = self._db.execute(
            "SELECT rho, spent, open FROM studies WHERE dataset = ? OR source = ?", (dataset, source and str(source))
        )
        return sum(
            (Fraction(rho) * (1 if is_open else Fraction(spent, BUDGET_PARTS)) for rho, spent, is_open in rows),
            Fraction(),
        )

    def check_room(self, proposal: Proposal, lifetime_rho: Fraction, source: Path | None) -> Fraction:
        """The ρ that the study would reserve, if its data set has that much left."""
        study = proposal.study
        rho = NoisePlan(study.privacy).rho(BUDGET_PARTS) if study.private else Fraction()
        if study.private and self.committed(study.dataset, source) + rho > lifetime_rho:
            raise Refusal("budget", f"data set {study.dataset!r} has too little of its privacy budget left")
        return rho

    def approve(self, proposal: Proposal, lifetime_rho: Fraction, by: str, source: Path | None = None) -> None:
        with self._transaction():
            if self.entry(proposal.id):
                raise Refusal("protocol", f"study {proposal.id} has been approved before")
            rho = self.check_room(proposal, lifetime_rho, source)
            row = proposal.id, proposal.study.dataset, source and str(source), proposal.model_dump_json(), str(rho)
            self._db.execute("INSERT INTO studies (id, dataset, source, proposal, rho) VALUES (?, ?, ?, ?, ?)", row)
            self._log(
                proposal.id,
                "approved",
                f"{proposal.study.name} from {proposal.analyst}, by {by}; hash {proposal.digest}",
            )

    def begin_attempt(self, study_id: str, attempt: int) -> None:
        """Make a fresh key, unless this attempt or a later one already has one."""
        self._db.execute(
            """UPDATE studies SET attempt = ?1, mask_secret = ?2, roster_digest = NULL, round = 0,
               request_digest = NULL, answer = NULL WHERE id = ?3 AND open AND attempt < ?1""",
            (attempt, secrets.token_bytes(32), study_id),
        )

    def release(self, request: RoundRequest, answer: bytes, rho: Fraction, event: str, detail: str) -> None:
        """Store the charge, the answer and the audit entry together, if this is the next round and it is paid for."""
        with self._transaction():
            charged = self._db.execute(
                """UPDATE studies SET spent = spent + :cost, round = :number, roster_digest = :roster,
                   request_digest = :digest, answer = :answer
                   WHERE id = :study AND open AND attempt = :attempt AND round = :number - 1
                   AND spent + :cost <= :parts""",
                {
                    "study": request.study,
                    "attempt": request.attempt,
                    "number": request.number,
                    "cost": request.cost if rho else 0,
                    "parts": BUDGET_PARTS,
                    "roster": request.roster.digest,
                    "digest": request.digest,
                    "answer": answer,
                },
            )
            if charged.rowcount != 1:
                raise Refusal("protocol", "the ledger does not allow this round")
            self._log(request.study, event, detail, rho, answer)

    def end(self, study_id: str) -> None:
        """Give back what the study reserved but did not spend, and forget its key and last answer."""
        with self._transaction():
            statement = "UPDATE studies SET open = 0, mask_secret = NULL, answer = NULL WHERE id = ? AND open"
            if self._db.execute(statement, (study_id,)).rowcount:
                self._log(study_id, "closed", "")
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
