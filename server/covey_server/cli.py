"""`covey-server`. Commands import what they need, so that `--help` is quick."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covey_core.commands import log_to_stderr, new_app, run_app

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

app = new_app("The Covey coordinator.")

State = Annotated[Path, typer.Option(envvar="COVEY_SERVER_STATE", help="The folder with the coordinator's database.")]
_DEFAULT_STATE = Path("covey-coordinator")


@app.command()
def run(
    state: State = _DEFAULT_STATE,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8470,
    tls_cert: Annotated[Path | None, typer.Option(exists=True, help="The certificate chain, as PEM.")] = None,
    tls_key: Annotated[Path | None, typer.Option(exists=True, help="Its private key.")] = None,
    behind_proxy: Annotated[bool, typer.Option(help="Serve plain HTTP to a proxy that adds TLS.")] = False,
) -> None:
    """Serve sites and analysts until stopped."""
    from filelock import FileLock, Timeout

    from covey_core.errors import ConfigError

    from .app import Server
    from .store import Store

    family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    if not (tls_cert or behind_proxy or ipaddress.ip_address(address[0]).is_loopback):
        raise ConfigError(f"listening on {host} needs --tls-cert and --tls-key, or --behind-proxy")
    log_to_stderr()
    store = Store(state)
    try:
        with FileLock(state / "coordinator.lock", timeout=0), socket.socket(family, kind, protocol) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                listener.bind(address)
            except OSError as error:
                raise ConfigError(f"cannot listen on {host} port {port}: {error.strerror}") from None
            scheme, name = "https" if tls_cert else "http", f"[{host}]" if ":" in host else host
            url = f"{scheme}://{name}:{listener.getsockname()[1]}"
            Server(store, tls_cert, tls_key, lambda: print(f"Listening on {url}", flush=True)).run([listener])
    except Timeout:
        raise ConfigError(f"another coordinator is running on {state}") from None


@contextmanager
def _transaction(state: Path, names: list[str]) -> Iterator["Session"]:
    from covey_core.documents import check_name

    from .store import Store

    for name in names:
        check_name(name)
    with Store(state).transaction() as session:
        yield session


@app.command()
def invite(sites: list[str], state: State = _DEFAULT_STATE) -> None:
    """Print a one-time invitation for each site, valid for a week."""
    from . import credentials

    with _transaction(state, sites) as session:
        invitations = [credentials.invite(session, site) for site in sites]
    print(*invitations, sep="\n")


@app.command()
def token(analyst: str, state: State = _DEFAULT_STATE) -> None:
    """Print a new token for an analyst."""
    from . import credentials

    with _transaction(state, [analyst]) as session:
        issued = credentials.issue_analyst_token(session, analyst)
    print(issued)


@app.command()
def revoke(name: str, state: State = _DEFAULT_STATE) -> None:
    """Revoke every token and invitation of a site or an analyst."""
    from . import credentials

    with _transaction(state, [name]) as session:
        credentials.revoke(session, name)
    print(f"Revoked {name}.")


def main() -> None:
    run_app(app)
