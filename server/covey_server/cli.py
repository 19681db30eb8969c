"""`covey-server`. Commands import what they need, so that `--help` is quick."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covey_core.base.commands import log_to_stderr, new_app, run_app

if TYPE_CHECKING:
    from .storage.store import Store

app = new_app("The Covey coordinator. Settings come from STATE/coordinator.toml and COVEY_SERVER_* variables.")

State = Annotated[Path, typer.Option(envvar="COVEY_SERVER_STATE", help="The folder for settings and SQLite.")]
_DEFAULT_STATE = Path("covey-coordinator")


class TokenRole(StrEnum):
    analyst = "analyst"
    admin = "admin"
    monitor = "monitor"


@app.command()
def run(
    state: State = _DEFAULT_STATE,
    host: Annotated[str | None, typer.Option(help="The address to listen on; 127.0.0.1 by default.")] = None,
    port: Annotated[int | None, typer.Option(help="8470 by default; 0 picks a free port.")] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="The certificate chain, as PEM.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key.")] = None,
    behind_proxy: Annotated[bool | None, typer.Option(help="Serve plain HTTP to a proxy that adds TLS.")] = None,
) -> None:
    """Serve sites and analysts until stopped."""
    from .serving import serve
    from .settings import load_settings

    log_to_stderr()
    serve(
        state, load_settings(state, host=host, port=port, tls_cert=tls_cert, tls_key=tls_key, behind_proxy=behind_proxy)
    )


@contextmanager
def _store(state: Path, *names: str) -> Iterator["Store"]:
    """The coordinator's database, once the names that will go into it are checked."""
    from sqlalchemy.exc import DBAPIError

    from covey_core.base.documents import check_name
    from covey_core.base.errors import ConfigError

    from .settings import load_settings
    from .storage.store import first_line, open_store

    for name in names:
        check_name(name)
    try:
        with closing(open_store(state, load_settings(state).database_url)) as store:
            yield store
    except DBAPIError as error:
        raise ConfigError(f"the database failed: {first_line(error)}") from None


@app.command()
def invite(sites: list[str], state: State = _DEFAULT_STATE) -> None:
    """Print a one-time invitation for each site, valid for a week."""
    from .auth import credentials

    with _store(state, *sites) as store, store.transaction() as session:
        invitations = [credentials.invite(session, site) for site in sites]
    print(*invitations, sep="\n")


@app.command()
def token(
    name: str,
    role: TokenRole = TokenRole.analyst,
    days: Annotated[
        float | None, typer.Option(min=0, max=3650, help="Until it expires; token_days by default.")
    ] = None,
    state: State = _DEFAULT_STATE,
) -> None:
    """Print a new token for an analyst, an admin, or a monitor that may only read /metrics."""
    from .auth import credentials
    from .settings import load_settings

    if days is None:
        days = load_settings(state).token_days
    with _store(state, name) as store, store.transaction() as session:
        issued = credentials.issue(session, role.value, name, days)
    print(issued)


@app.command()
def revoke(name: str, state: State = _DEFAULT_STATE) -> None:
    """Revoke every token, session and invitation of a site or a person. The name keeps none of its studies."""
    from .auth import credentials

    with _store(state, name) as store, store.transaction() as session:
        credentials.revoke(session, name)
    print(f"Revoked {name}.")


@app.command()
def backup(file: Path, state: State = _DEFAULT_STATE) -> None:
    """Save credentials, sites, studies and results in one file. The coordinator may be running."""
    from .backups import back_up

    with _store(state) as store:
        back_up(store, file)
    print(f"Wrote {file}.")


@app.command()
def restore(file: Path, state: State = _DEFAULT_STATE) -> None:
    """Restore a backup into an empty database of either kind. Studies that were open have failed."""
    from . import backups

    with _store(state) as store:
        backups.restore(store, file)
    print(f"Restored {file}. Revoke again whatever was revoked after it was made.")


def main() -> None:
    run_app(app)
