"""A site's folder.

site.toml         the operator's settings, and the form of each data set
secrets.toml      the site's identity and token
ledger.sqlite     approvals, budget, pinned keys and the audit log
last-sent.json    how far the ledger had come at the last answer
snapshots/        the rows of each open study, as they were at approval
results/<study>/  the result and, if it is a model, labels.csv
"""

import hmac
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w
import tomlkit

from covey.files import write_text
from covey.tables.dataset import Dataset
from covey.transport import Transport
from covey_core.base.documents import Document
from covey_core.base.errors import ConfigError
from covey_core.base.tokens import hash_token, new_token
from covey_core.privacy.keys import identity_key
from covey_core.privacy.roster import Key
from covey_core.wire.messages import Enrolment, Renewal, SiteInfo

from .config import Policy, SiteConfig
from .gate import Gate
from .ledger import Ledger
from .snapshots import Snapshots


class Secrets(Document):
    """The whole of `secrets.toml`."""

    identity: Key
    token: str
    first_log_key: Key | None = None  # Kept when the identity is replaced, so that the audit log stays sealed.

    @property
    def log_key(self) -> bytes:
        """The key that seals the audit log."""
        if self.first_log_key:
            return bytes.fromhex(self.first_log_key)
        return hmac.digest(self.identity_secret, b"covey audit log", "sha256")

    @property
    def identity_secret(self) -> bytes:
        return bytes.fromhex(self.identity)

    @property
    def identity_key(self) -> str:
        """The public key that other sites pin."""
        return identity_key(self.identity_secret)


class Home:
    """A site's folder, and the ledger, gate and connection that are opened from it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config_path = folder / "site.toml"
        self._secrets_path = folder / "secrets.toml"
        self._next_secrets_path = folder / "secrets.next.toml"
        self._ledger_path = folder / "ledger.sqlite"

    def results(self, study_id: str) -> Path:
        """The folder for a finished study's files."""
        return self.folder / "results" / study_id

    def config(self) -> SiteConfig:
        """The settings, read afresh so that an edit needs no restart. Their paths are relative to the folder."""
        if not self.config_path.exists():
            raise ConfigError(f"{self.folder} has no site.toml; run `covey site join`, or give --home")
        config = SiteConfig.read_toml(self.config_path, ConfigError)
        datasets = {name: one.within(self.folder, self.config_path) for name, one in config.datasets.items()}
        return config.replace(datasets=datasets, ca_bundle=config.ca_bundle and self.folder / config.ca_bundle)

    def store_form(self, name: str, dataset: Dataset) -> None:
        """Write a data set's form into site.toml."""
        assert dataset.form
        self.store_setting(name, "form", dataset.form.model_dump(mode="json", exclude_none=True))

    def store_setting(self, dataset: str, key: str, value: object) -> None:
        """Write one key of a data set into site.toml."""
        with self._editing_settings() as settings:
            settings["datasets"][dataset][key] = value

    def store_policy(self, key: str, value: object) -> None:
        """Write one key of the policy into site.toml."""
        with self._editing_settings() as settings:
            settings.setdefault("policy", {})[key] = value

    @contextmanager
    def _editing_settings(self) -> Iterator[Any]:
        """site.toml, to be changed in place. The operator's own lines and comments stay as they are."""
        settings = tomlkit.parse(self.config_path.read_text("utf-8-sig"))
        yield settings
        write_text(self.config_path.resolve(), tomlkit.dumps(settings))

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets.read_toml(self._secrets_path, ConfigError)

    def has_newer_token(self) -> bool:
        """Whether another process has replaced the token that this one uses."""
        return Secrets.read_toml(self._secrets_path, ConfigError).token != self.secrets.token

    @cached_property
    def snapshots(self) -> Snapshots:
        secret = hmac.digest(self.secrets.identity_secret, b"covey blinding", "sha256")
        return Snapshots(self.folder / "snapshots", lambda: self.config().device, secret)

    @cached_property
    def gate(self) -> Gate:
        return Gate(self.config().name, self.secrets.identity_secret, self.ledger, self.snapshots.answer)

    @cached_property
    def ledger(self) -> Ledger:
        """The site's ledger, which must exist."""
        self.config()
        if not self._ledger_path.exists() or not self._ledger_path.stat().st_size:
            raise ConfigError(f"{self._ledger_path} is missing or empty; restore it, or the budget would start afresh")
        return self.open_ledger()

    def open_ledger(self) -> Ledger:
        """A new connection to the ledger, which is created if need be."""
        return Ledger(self._ledger_path, self.secrets.log_key)

    @cached_property
    def transport(self) -> Transport:
        config = self.config()
        return Transport(config.coordinator, self.secrets.token, config.ca_bundle)

    def _save_secrets(self, saved: Secrets) -> None:
        write_text(self._secrets_path, tomli_w.dumps(saved.model_dump(exclude_none=True)))
        self.secrets = saved
        if stale := self.__dict__.pop("transport", None):
            stale.close()

    def renew_token(self) -> None:
        """Replace the token. The old one works until the new one is saved and used, so no crash locks the site out."""
        token = new_token()
        renewal = Renewal(token_hash=hash_token(token))
        self.transport.post("/agent/token", renewal)
        self._save_secrets(self.secrets.replace(token=token))
        self.transport.post("/agent/token", renewal)

    def rejoin(self, invitation: str, *, new_key: bool = False) -> None:
        """Get a new token and, with `new_key`, a new identity. The settings and the ledger stay."""
        config = self.config()
        renewed = self._with_new_key() if new_key else self.secrets.replace(token=new_token())
        enrolment = Enrolment(identity_key=renewed.identity_key, token_hash=hash_token(renewed.token))
        Transport(config.coordinator, invitation, config.ca_bundle).post("/sites", enrolment)
        self._save_secrets(renewed)
        if new_key:
            self._next_secrets_path.unlink()

    def _with_new_key(self) -> Secrets:
        """A new identity and token. They are saved before they are sent, so a lost reply can be asked for again."""
        if not self._next_secrets_path.exists():
            fresh = Secrets(identity=secrets.token_hex(32), token=new_token(), first_log_key=self.secrets.log_key.hex())
            write_text(self._next_secrets_path, tomli_w.dumps(fresh.model_dump()))
        return Secrets.read_toml(self._next_secrets_path, ConfigError)

    def join(
        self, url: str, invitation: str, datasets: dict[str, Dataset], policy: Policy, ca_bundle: Path | None = None
    ) -> SiteConfig:
        """Join a coordinator, and write the folder. The secrets come first, so a cut-off join can be repeated."""
        if self.config_path.exists():
            raise ConfigError(f"{self.folder} has already joined; `covey site rejoin` gets it a new token")
        transport = Transport(url, invitation, ca_bundle)
        if not self._secrets_path.exists():
            self._save_secrets(Secrets(identity=secrets.token_hex(32), token=new_token()))
        enrolment = Enrolment(identity_key=self.secrets.identity_key, token_hash=hash_token(self.secrets.token))
        site = transport.parse(transport.post("/sites", enrolment), SiteInfo)
        self._ledger_path.touch(mode=0o600)
        self.open_ledger().close()
        config = SiteConfig(name=site.name, coordinator=url, ca_bundle=ca_bundle, datasets=datasets, policy=policy)
        settings = config.model_dump(mode="json", exclude_defaults=True)
        settings["policy"] = policy.model_dump(mode="json", exclude_none=True)
        write_text(self.config_path, tomli_w.dumps(settings))
        return config
