"""Listen, serve, and shut down cleanly."""

import signal
import socket
import ssl
from contextlib import ExitStack, closing
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout

from covey_core.base.errors import ConfigError
from covey_core.base.network import is_loopback

from .app import create_app
from .auth.access import Services
from .scheduling.scheduler import Scheduler
from .scheduling.signals import Signals
from .settings import Settings
from .storage.store import open_store


class _Server(uvicorn.Server):
    """uvicorn's server, with the scheduler started and stopped around it."""

    def __init__(self, services: Services, url: str) -> None:
        self._services = services
        self._url = url
        config = uvicorn.Config(
            create_app(services),
            ssl_certfile=services.settings.tls_cert,
            ssl_keyfile=services.settings.tls_key,
            log_config=None,
            log_level="warning",
            access_log=False,
            lifespan="off",
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._services.scheduler.start()
        await super().startup(sockets)
        print(f"Listening on {self._url}", flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._services.signals.close()
        await super().shutdown(sockets)
        self._services.scheduler.stop()


def _check_certificate(settings: Settings) -> None:
    try:
        if settings.tls_cert:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        raise ConfigError(f"cannot load {settings.tls_cert} and its key: {error.strerror or error}") from None


def serve(state: Path, settings: Settings) -> None:
    """Run the coordinator until it is stopped."""
    host = settings.host
    family, kind, protocol, _, address = socket.getaddrinfo(host, settings.port, type=socket.SOCK_STREAM)[0]
    if not (settings.tls_cert or settings.behind_proxy or is_loopback(str(address[0]))):
        raise ConfigError(f"listening on {host} needs --tls-cert and --tls-key, or --behind-proxy")
    _check_certificate(settings)
    with ExitStack() as stack:
        store = stack.enter_context(closing(open_store(state, settings.database_url)))
        if not settings.database_url:
            try:
                stack.enter_context(FileLock(state / "coordinator.lock", timeout=0, mode=0o600))
            except Timeout:
                raise ConfigError(f"another coordinator is running on {state}; replicas need PostgreSQL") from None
        listener = stack.enter_context(socket.socket(family, kind, protocol))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind(address)
        except OSError as error:
            raise ConfigError(f"cannot listen on {host} port {settings.port}: {error.strerror}") from None
        scheme = "https" if settings.tls_cert else "http"
        name = f"[{host}]" if ":" in host else host
        # uvicorn raises the signal again once it has shut down, which would make a clean stop look like a kill.
        signal.signal(signal.SIGTERM, lambda *_: None)
        signals = Signals()
        services = Services(settings, store, Scheduler(store, signals), signals)
        _Server(services, f"{scheme}://{name}:{listener.getsockname()[1]}").run([listener])
