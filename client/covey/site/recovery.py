"""Back a site up, restore it, and notice a ledger that is older than what the site has sent.

After each answer the site leaves a sealed checkpoint of its ledger in a file, and with the coordinator. An older
ledger would draw fresh noise for rounds that were answered, and would forget budget that was spent.
"""

import io
import zipfile
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

from pydantic import ValidationError

from covey.files import replacing
from covey_core.base.errors import ConfigError
from covey_core.privacy.accounting import rho_for
from covey_core.wire.messages import Assignments, Checkpoint

from .home import Home

_FILES = "secrets.toml", "ledger.sqlite", "site.toml"  # The last one marks a folder as complete.
_CHECKPOINT_FILE = "last-sent.json"


def leave_checkpoint(home: Home) -> Checkpoint:
    """Write the ledger's checkpoint to its file, and return it for the coordinator."""
    checkpoint = home.ledger.audit.checkpoint()
    with replacing(home.folder / _CHECKPOINT_FILE, durable=False) as file:
        file.write(checkpoint.model_dump_json().encode())
    return checkpoint


def lost_checkpoints(home: Home, coordinators: Checkpoint | None = None) -> list[Checkpoint]:
    """Those of the file's and the coordinator's checkpoints that the ledger no longer has."""
    checkpoints = [coordinators] if coordinators else []
    with suppress(FileNotFoundError, ValidationError):
        checkpoints.append(Checkpoint.model_validate_json((home.folder / _CHECKPOINT_FILE).read_bytes()))
    return [checkpoint for checkpoint in checkpoints if home.ledger.audit.lacks(checkpoint)]


def halt_if_stale(home: Home, coordinators: Checkpoint | None) -> bool:
    """Halt the site if its ledger is an older copy. Returns whether it waits for its operator."""
    if lost := lost_checkpoints(home, coordinators):
        home.ledger.halt("the ledger is older than what this site has sent", lost)
    return home.ledger.halted


def resume(home: Home, stated_epsilon: float | None) -> Fraction:
    """End a halt. Returns the ρ that the ledger had forgotten; where no checkpoint tells, the operator must."""
    checkpoint = home.transport.get("/agent/tasks", Assignments).mark
    if not halt_if_stale(home, checkpoint):
        raise ConfigError("this site is not waiting for its operator")
    last_sent = max((entry.number for entry in home.ledger.audit.entries() if entry.n_bytes), default=0)
    is_recent = checkpoint and home.ledger.audit.is_own(checkpoint) and checkpoint.number >= last_sent
    if stated_epsilon is None and not is_recent:
        raise ConfigError(
            "the coordinator has no recent record of what this site sent; "
            "give --spent with the epsilon that was spent since the backup, or 0"
        )
    stated = rho_for(stated_epsilon, home.config().policy.max_delta) if stated_epsilon else Fraction()
    latest_lost = max(lost_checkpoints(home, checkpoint), key=lambda one: one.number, default=None)
    forgotten = home.ledger.resume(latest_lost, stated)
    leave_checkpoint(home)
    return forgotten


def back_up(home: Home, path: Path) -> None:
    """Save the settings, secrets and ledger in a zip file. Patients' rows and labels are left out."""
    if path.exists():
        raise ConfigError(f"{path} exists; a backup never overwrites a file")
    ledger = home.ledger.copy()
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in _FILES:
            archive.writestr(name, ledger if name == "ledger.sqlite" else (home.folder / name).read_bytes())


def restore(home: Home, path: Path) -> None:
    """Unpack a backup into an empty folder, and halt the site."""
    if any((home.folder / name).exists() for name in ("ledger.sqlite", "ledger.sqlite-wal", "site.toml")):
        raise ConfigError(f"{home.folder} holds a site; restore into an empty folder")
    try:
        with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
            contents = {name: archive.read(name) for name in _FILES}
    except (zipfile.BadZipFile, KeyError):
        raise ConfigError(f"{path} is not a whole backup of a site") from None
    for name, content in contents.items():
        if name == "site.toml":
            home.open_ledger().halt("the site was restored from a backup")
        with replacing(home.folder / name) as file:
            file.write(content)
