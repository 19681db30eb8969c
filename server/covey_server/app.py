"""The web application, and the server that runs it."""

import socket
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from . import agent_routes, analyst_routes
from .access import HEALTH_PATH, Guard, Services
from .problems import answer_errors_with_problems
from .scheduler import Scheduler
from .signals import Signals
from .store import Store


def create_app(services: Services) -> FastAPI:
    app = FastAPI(
        title="Covey", version=version("covey"), openapi_url="/v1/openapi.json", docs_url=None, redoc_url=None
    )
    app.state.services = services
    app.add_middleware(Guard, store=services.store)
    answer_errors_with_problems(app)
    app.include_router(analyst_routes.router)
    app.include_router(agent_routes.router)

    @app.get(HEALTH_PATH)
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    return app


class Server(uvicorn.Server):
    def __init__(self, store: Store, certificate: Path | None, key: Path | None, on_ready: Callable[[], None]) -> None:
        signals = Signals()
        self._services, self._on_ready = Services(store, Scheduler(store, signals), signals), on_ready
        config = uvicorn.Config(
            create_app(self._services),
            ssl_certfile=certificate,
            ssl_keyfile=key,
            log_config=None,
            log_level="warning",
            access_log=False,
            lifespan="off",
            timeout_keep_alive=75,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._services.scheduler.start()
        await super().startup(sockets)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._services.signals.close()
        await super().shutdown(sockets)
        self._services.scheduler.stop()
