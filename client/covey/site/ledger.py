"""A site's durable record: what it approved, what it spent, what it last sent, whom it trusts, and the audit log."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from covey_core.errors import ConfigError, Refusal
from covey_core.messages import LedgerMark, Proposal
from covey_core.privacy.accounting import NoisePlan
from covey_core.queries.query import BUDGET_PARTS, CHECK_PARTS
from covey_core.rounds import RoundRequest

from .audit import AuditLog

# Step n takes a ledger from version n to n + 1.
_MIGRATIONS = [
    [
        """CREATE TABLE studies (
            id TEXT PRIMARY KEY, dataset TEXT NOT NULL, source TEXT, proposal TEXT NOT NULL,
            rho TEXT NOT NULL, spent INTEGER NOT NULL DEFAULT 0, open INTEGER NOT NULL DEFAULT 1,
            attempt INTEGER NOT NULL DEFAULT 0, mask_secret BLOB, roster_digest TEXT,
            round INTEGER NOT NULL DEFAULT 0, request_digest TEXT, answer BLOB)""",
        "CREATE TABLE pins (site TEXT PRIMARY KEY, identity_key TEXT NOT NULL UNIQUE)",
        # Spending outside any study's rounds. Without a data set, it counts against them all.
        "CREATE TABLE charges (study TEXT UNIQUE, dataset TEXT, source TEXT, rho TEXT NOT NULL)",
        "CREATE TABLE halts (cause TEXT NOT NULL)",
        """CREATE TABLE audit (
            number INTEGER PRIMARY KEY, time TEXT NOT NULL, study TEXT, event TEXT NOT NULL, detail TEXT NOT NULL,
            rho TEXT NOT NULL, total_rho TEXT NOT NULL, bytes INTEGER NOT NULL, sha256 TEXT, chain TEXT NOT NULL)""",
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


def _rho(proposal: Proposal, parts: int) -> Fraction:
    return NoisePlan(proposal.study.privacy).rho(parts) if proposal.study.private else Fraction()


class Ledger:
    """Without a path it lives in memory, for a simulation. `key` seals its audit log."""

    def __init__(self, path: Path | None = None, key: bytes = b"") -> None:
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
        self.audit = AuditLog(self._db, key)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def note(self, study: str, event: str, detail: str) -> None:
        with self._transaction():
            self.audit.add(study, event, detail)

    def copy(self) -> bytes:
        """The whole ledger as of one moment, less the keys and answers of open studies."""
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
            self._db.backup(copy)
            copy.executescript("UPDATE studies SET mask_secret = NULL, answer = NULL; VACUUM")
            return copy.serialize()

    def pins(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT site, identity_key FROM pins"))

    def pin(self, site: str, identity_key: str | None) -> None:
        with self._transaction():
            self._db.execute("DELETE FROM pins WHERE site = ?", (site,))
            if identity_key in self.pins().values():
                raise ConfigError("that key is already pinned for another site")
            if identity_key:
                self._db.execute("INSERT INTO pins VALUES (?, ?)", (site, identity_key))
            self.audit.add(None, "pinned" if identity_key else "unpinned", f"{site} {identity_key or ''}".strip())

    def entry(self, study_id: str) -> Entry | None:
        columns = "proposal, open, spent, attempt, mask_secret, roster_digest, round, request_digest, answer"
        row = self._db.execute(f"SELECT {columns} FROM studies WHERE id = ?", (study_id,)).fetchone()
        return Entry(Proposal.model_validate_json(row[0]), bool(row[1]), *row[2:]) if row else None

    def open_studies(self) -> list[str]:
        return [study for (study,) in self._db.execute("SELECT id FROM studies WHERE open")]

    def committed(self, dataset: str, source: str | None = None) -> Fraction:
        """The ρ that was spent, or that open studies have reserved, under this name or from this source."""
        own, key = "dataset = ? OR source = ?", (dataset, source)
        studies = self._db.execute(f"SELECT rho, iif(open, {BUDGET_PARTS}, spent) FROM studies WHERE {own}", key)
        charges = self._db.execute(f"SELECT rho, {BUDGET_PARTS} FROM charges WHERE dataset IS NULL OR {own}", key)
        return sum((Fraction(rho) * parts / BUDGET_PARTS for rho, parts in [*studies, *charges]), Fraction())

    def was_held(self, study_id: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM charges WHERE study = ?", (study_id,)).fetchone())

    def check_room(self, proposal: Proposal, lifetime_rho: Fraction, source: str | None) -> Fraction:
        """The ρ that the study would reserve, if its data set has that much left."""
        study, rho = proposal.study, _rho(proposal, BUDGET_PARTS)
        paid = _rho(proposal, CHECK_PARTS) * self.was_held(proposal.id)
        if study.private and self.committed(study.dataset, source) + rho - paid > lifetime_rho:
            raise Refusal("budget", f"data set {study.dataset!r} has too little of its privacy budget left")
        return rho

    def hold(self, proposal: Proposal, source: str | None) -> None:
        """Pay for the check that leaves a study to the operator."""
        with self._transaction():
            rho = _rho(proposal, CHECK_PARTS)
            self._db.execute(
                "INSERT INTO charges VALUES (?, ?, ?, ?)", (proposal.id, proposal.study.dataset, source, str(rho))
            )
            self.audit.add(proposal.id, "held", "the study seems to misread the data, and waits for the operator", rho)

    def approve(
        self, proposal: Proposal, lifetime_rho: Fraction, by: str, source: str | None = None, *, checked: bool = False
    ) -> None:
        """`checked` says that the approval rests on the check for misreading, which is then paid for."""
        with self._transaction():
            if self.halted:
                raise ConfigError("the site waits for its operator; run `covey site resume`")
            if self.entry(proposal.id):
                raise Refusal("protocol", f"study {proposal.id} has been approved before")
            rho, study = self.check_room(proposal, lifetime_rho, source), proposal.study
            # The study takes over the charge for its check, unless that was for other content under the same id.
            same = proposal.id, study.dataset, source, str(_rho(proposal, CHECK_PARTS))
            taken = self._db.execute("DELETE FROM charges WHERE (study, dataset, source, rho) IS (?, ?, ?, ?)", same)
            spent = CHECK_PARTS * (study.private and (checked or taken.rowcount > 0))
            row = proposal.id, study.dataset, source, proposal.model_dump_json(), str(rho), spent
            self._db.execute(
                "INSERT INTO studies (id, dataset, source, proposal, rho, spent) VALUES (?, ?, ?, ?, ?, ?)", row
            )
            detail = f"{study.name} from {proposal.analyst}, by {by}; hash {proposal.digest}"
            self.audit.add(proposal.id, "approved", detail, _rho(proposal, CHECK_PARTS * checked))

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
            self.audit.add(request.study, event, detail, rho, answer)

    def end(self, study_id: str) -> None:
        """Give back what the study reserved but did not spend, and forget its key and last answer."""
        with self._transaction():
            statement = "UPDATE studies SET open = 0, mask_secret = NULL, answer = NULL WHERE id = ? AND open"
            if self._db.execute(statement, (study_id,)).rowcount:
                self.audit.add(study_id, "closed", "")
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @property
    def halted(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM halts").fetchone())

    def halt(self, cause: str) -> None:
        """Void the open studies. What they have sent is unknown, so they are charged in full."""
        with self._transaction():
            if not self.halted:
                self._db.execute("INSERT INTO halts VALUES (?)", (cause,))
                void = f"open = 0, spent = {BUDGET_PARTS}, mask_secret = NULL, answer = NULL"
                self._db.execute(f"UPDATE studies SET {void} WHERE open")
                self.audit.add(None, "halted", f"{cause}; open studies are void")

    def resume(self, latest: LedgerMark | None, at_least: Fraction) -> Fraction:
        """Charge every data set with what was spent up to the latest mark but forgotten. Returns that ρ."""
        with self._transaction():
            known = Fraction(self.audit.mark().total_rho)
            forgotten = max(Fraction(latest.total_rho) - known, at_least) if latest else at_least
            self._db.execute("INSERT INTO charges (rho) VALUES (?)", (str(forgotten),))
            self._db.execute("DELETE FROM halts")
            detail = "by the operator; forgotten spending is charged to every data set"
            self.audit.add(None, "resumed", detail, forgotten, after=latest.number if latest else 0)
        return forgotten

    def owes(self) -> bool:
        """Whether the budget tables show less spending than the audit log does."""
        studies = self._db.execute("SELECT rho, spent FROM studies")
        spent = sum(Fraction(rho) * parts / BUDGET_PARTS for rho, parts in studies)
        charged = sum(Fraction(rho) for (rho,) in self._db.execute("SELECT rho FROM charges"))
        return bool(spent + charged < Fraction(self.audit.mark().total_rho))
