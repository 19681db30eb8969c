"""A site's durable record: what it approved, what it spent, what it last sent, whom it trusts, and the audit log."""

import secrets
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from fractions import Fraction
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from covey_core.base.errors import ConfigError, Refusal
from covey_core.design.privacy import Unit
from covey_core.privacy.accounting import NoisePlan
from covey_core.queries.query import BUDGET_PARTS, SITE_PARTS
from covey_core.wire.messages import Checkpoint, Proposal
from covey_core.wire.rounds import RoundRequest

from .audit import AuditLog
from .budget import Account, Charge
from .ledger_schema import open_database

Step = Literal["reading", "round", "labelling"]  # The times at which a study looks at the rows.


@dataclass(frozen=True)
class Terms:
    """The site's own part of an approval. A later edit of site.toml does not change it."""

    account: Account
    unit: Unit
    shared_noise: bool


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
    unit: Unit | None  # None in a study that was approved in the ledger's first format.
    shared_noise: bool


def _rho(proposal: Proposal, parts: int) -> Fraction:
    """The ρ of so many millionths of the study's budget; 0 at the exact level."""
    return NoisePlan(proposal.study.privacy).rho(parts) if proposal.study.private else Fraction()


class Ledger:
    """A site's database. Without a path it lives in memory, for a simulation. `key` seals its audit log."""

    def __init__(self, path: Path | None = None, key: bytes = b"") -> None:
        self._db = open_database(path)
        self.audit = AuditLog(self._db, key)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def note(self, study: str | None, event: str, detail: str) -> None:
        """Add an entry to the audit log that costs nothing."""
        with self._transaction():
            self.audit.add(study, event, detail)

    def copy(self) -> bytes:
        """The whole ledger as of one moment, less the keys and answers of open studies."""
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
            self._db.backup(copy)
            copy.executescript("UPDATE studies SET mask_secret = NULL, answer = NULL; VACUUM")
            return copy.serialize()

    def pins(self) -> dict[str, str]:
        """The pinned keys, by site."""
        return dict(self._db.execute("SELECT site, identity_key FROM pins"))

    def pin(self, site: str, identity_key: str | None) -> None:
        """Pin another site's key, or unpin the site if the key is None."""
        with self._transaction():
            self._pin(site, identity_key)

    def replace_pins(self, keys: Mapping[str, str], confirmed: str) -> None:
        """Make these the only pins, in one step. The log gets each change, and then what was `confirmed`."""
        with self._transaction():
            pins = self.pins()
            for site in sorted(pins):  # First, since a key may have moved to another name.
                if keys.get(site) != pins[site]:
                    self._pin(site, None)
            for site in sorted(keys):
                if keys[site] != pins.get(site):
                    self._pin(site, keys[site])
            self.audit.add(None, "confirmed", confirmed)

    def _pin(self, site: str, identity_key: str | None) -> None:
        self._db.execute("DELETE FROM pins WHERE site = ?", (site,))
        if identity_key in self.pins().values():
            raise ConfigError("that key is already pinned for another site")
        if identity_key:
            self._db.execute("INSERT INTO pins VALUES (?, ?)", (site, identity_key))
        self.audit.add(None, "pinned" if identity_key else "unpinned", f"{site} {identity_key or ''}".strip())

    def entry(self, study_id: str) -> Entry | None:
        """The study, if it was ever approved. Raises Refusal if only a later release can read it."""
        names = [field.name for field in fields(Entry)]
        row = self._db.execute(f"SELECT {', '.join(names)} FROM studies WHERE id = ?", (study_id,)).fetchone()
        if row is None:
            return None
        stored = dict(zip(names, row, strict=True))
        try:
            stored["proposal"] = Proposal.model_validate_json(stored["proposal"])
        except ValidationError:
            raise Refusal("upgrade", f"study {study_id} was approved under a newer Covey; upgrade") from None
        stored["open"] = bool(stored["open"])
        stored["shared_noise"] = bool(stored["shared_noise"])
        return Entry(**stored)

    def open_studies(self) -> list[str]:
        """The ids of the studies that were approved and have not ended."""
        return [study for (study,) in self._db.execute("SELECT id FROM studies WHERE open")]

    def committed(self, account: Account | None = None) -> Fraction:
        """The ρ that was spent or that open studies have reserved: from this account, or else at the whole site."""
        rows = self._db.execute(
            f"""SELECT rho, iif(open, {BUDGET_PARTS}, spent), dataset, source, population FROM studies
                UNION ALL SELECT rho, {BUDGET_PARTS}, dataset, source, population FROM charges"""
        )
        charges = [Charge(Fraction(rho) * parts / BUDGET_PARTS, *described) for rho, parts, *described in rows]
        return sum((charge.rho for charge in charges if account is None or account.bears(charge)), Fraction())

    def was_held(self, study_id: str) -> bool:
        """Whether the study was left to the operator after its rows were read."""
        return bool(self._db.execute("SELECT 1 FROM charges WHERE study = ? AND held", (study_id,)).fetchone())

    def _paid_for_reading(self, proposal: Proposal) -> bool:
        """Whether the site's own parts were charged under this id, for the same data set and budget."""
        same = proposal.id, proposal.study.dataset, str(_rho(proposal, SITE_PARTS))
        return bool(self._db.execute("SELECT 1 FROM charges WHERE (study, dataset, rho) = (?, ?, ?)", same).fetchone())

    def to_reserve(self, proposal: Proposal) -> Fraction:
        """The ρ that approving the study would add to what is committed."""
        paid = SITE_PARTS if self._paid_for_reading(proposal) else 0
        return _rho(proposal, BUDGET_PARTS - paid)

    def check_room(self, proposal: Proposal, account: Account) -> None:
        """Raise Refusal unless the account has enough budget left for the study."""
        if proposal.study.private and self.committed(account) + self.to_reserve(proposal) > account.lifetime_rho:
            raise Refusal("budget", "too little of the site's privacy budget is left")

    def begin_reading(self, proposal: Proposal, account: Account) -> int:
        """Pay for reading the rows unasked, before it starts. Returns the number of this try."""
        with self._transaction():
            tries = self.begin_look(proposal.id, "reading", proposal.digest)
            if tries == 1:
                self.check_room(proposal, account)
                rho = _rho(proposal, SITE_PARTS)
                self._db.execute(
                    "INSERT INTO charges (study, dataset, source, population, rho, held) VALUES (?, ?, ?, ?, ?, 0)",
                    (proposal.id, account.dataset, account.source, account.population, str(rho)),
                )
                self.audit.add(proposal.id, "reading", "for an approval by policy", rho)
        return tries

    def hold(self, study_id: str, cause: str) -> None:
        """Leave a study whose reading has begun to the operator, for good."""
        with self._transaction():
            self._db.execute("UPDATE charges SET held = 1 WHERE study = ?", (study_id,))
            self.finish_look(study_id, "reading")
            self.audit.add(study_id, "held", f"{cause}, and waits for the operator")

    def begin_look(self, study_id: str, step: Step, digest: str) -> int:
        """Note that the rows are about to be read for the request with this digest. Returns the number of this try.

        A crash tells the coordinator something too. So only the same request can follow an unfinished look, and a
        study that ends with one is charged in full.
        """
        rows = self._db.execute(
            """INSERT INTO looks VALUES (?1, ?2, ?3, 1)
               ON CONFLICT (study, step) DO UPDATE SET tries = tries + 1 WHERE digest = ?3 RETURNING tries""",
            (study_id, step, digest),
        ).fetchall()
        if not rows:
            raise Refusal("protocol", "another request on these rows was left unfinished")
        return int(rows[0][0])

    def finish_look(self, study_id: str, step: Step) -> None:
        """Note that the rows were read to the end."""
        self._db.execute("DELETE FROM looks WHERE study = ? AND step = ?", (study_id, step))

    def approve(self, proposal: Proposal, terms: Terms, by: str) -> None:
        """Reserve the study's budget, and charge the site's own parts of it at once."""
        study = proposal.study
        account = terms.account
        with self._transaction():
            if self.halted:
                raise ConfigError("the site waits for its operator; run `covey site resume`")
            if self.entry(proposal.id):
                raise Refusal("protocol", f"study {proposal.id} has been approved before")
            self.check_room(proposal, account)
            self.finish_look(proposal.id, "reading")
            charged_now = _rho(proposal, SITE_PARTS)
            if self._paid_for_reading(proposal):  # The study takes that charge over.
                self._db.execute("DELETE FROM charges WHERE study = ?", (proposal.id,))
                charged_now = Fraction()
            row = {
                "id": proposal.id,
                "dataset": account.dataset,
                "source": account.source,
                "population": account.population,
                "unit": terms.unit,
                "shared_noise": terms.shared_noise,
                "proposal": proposal.model_dump_json(),
                "rho": str(_rho(proposal, BUDGET_PARTS)),
                "spent": SITE_PARTS if study.private else 0,
            }
            self._db.execute(f"INSERT INTO studies ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
            detail = f"{study.name} from {proposal.analyst}, by {by}; per {terms.unit}; hash {proposal.digest}"
            self.audit.add(proposal.id, "approved", detail, charged_now)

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
            self.finish_look(request.study, "round")
            self.audit.add(request.study, event, detail, rho, answer)

    def end(self, study_id: str) -> None:
        """Give back what the study reserved but did not spend, and forget its key and last answer."""
        with self._transaction():
            # Not `entry`, since a study must be able to end even if this release cannot read its proposal.
            row = self._db.execute("SELECT rho, spent FROM studies WHERE id = ? AND open", (study_id,)).fetchone()
            if row:
                rho, spent = row
                n_unfinished = self._db.execute("DELETE FROM looks WHERE study = ?", (study_id,)).rowcount
                is_private = Fraction(rho) > 0
                if n_unfinished and is_private:
                    self._db.execute("UPDATE studies SET spent = ? WHERE id = ?", (BUDGET_PARTS, study_id))
                    rest = Fraction(rho) * (BUDGET_PARTS - spent) / BUDGET_PARTS
                    self.audit.add(study_id, "failed", "on the rows, so the rest of its budget is charged", rest)
                forget = "UPDATE studies SET open = 0, mask_secret = NULL, answer = NULL WHERE id = ?"
                self._db.execute(forget, (study_id,))
                self.audit.add(study_id, "closed", "")
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def faulty_datasets(self) -> set[str]:
        """The data sets that could not be read, and wait for the operator."""
        return {name for (name,) in self._db.execute("SELECT name FROM faulty_datasets")}

    def set_faulty(self, name: str, faulty: bool) -> None:
        """Make a data set wait for the operator, or let it go on."""
        if faulty:
            self._db.execute("INSERT OR IGNORE INTO faulty_datasets VALUES (?)", (name,))
        else:
            self._db.execute("DELETE FROM faulty_datasets WHERE name = ?", (name,))

    @property
    def halted(self) -> bool:
        """Whether the site waits for `covey site resume`."""
        return bool(self._db.execute("SELECT 1 FROM halts").fetchone())

    def halt(self, cause: str, lost: Sequence[Checkpoint] = ()) -> None:
        """Void the open studies. What they have sent is unknown, so they are charged in full.

        If `lost` checkpoints are the cause, they are looked for again, since the operator may have resumed meanwhile.
        """
        with self._transaction():
            resumed = bool(lost) and not any(map(self.audit.lacks, lost))
            if not (self.halted or resumed):
                self._db.execute("INSERT INTO halts VALUES (?)", (cause,))
                void = f"open = 0, spent = {BUDGET_PARTS}, mask_secret = NULL, answer = NULL"
                self._db.execute(f"UPDATE studies SET {void} WHERE open")
                self.audit.add(None, "halted", f"{cause}; open studies are void")

    def resume(self, latest: Checkpoint | None, at_least: Fraction) -> Fraction:
        """Charge the site with what was spent up to the latest checkpoint but forgotten. Returns that ρ."""
        with self._transaction():
            known = Fraction(self.audit.checkpoint().total_rho)
            forgotten = max(Fraction(latest.total_rho) - known, at_least) if latest else at_least
            self._db.execute("INSERT INTO charges (rho) VALUES (?)", (str(forgotten),))
            self._db.execute("DELETE FROM halts")
            detail = "by the operator; forgotten spending is charged to the whole site"
            self.audit.add(None, "resumed", detail, forgotten, after=latest.number if latest else 0)
        return forgotten

    def owes(self) -> bool:
        """Whether the budget tables show less spending than the audit log does."""
        studies = self._db.execute("SELECT rho, spent FROM studies")
        spent = sum(Fraction(rho) * parts / BUDGET_PARTS for rho, parts in studies)
        charged = sum(Fraction(rho) for (rho,) in self._db.execute("SELECT rho FROM charges"))
        return bool(spent + charged < Fraction(self.audit.checkpoint().total_rho))
