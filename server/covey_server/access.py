"""Who may call what. The guard runs before routing, so no route is open by mistake and no body is read for free."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from covey_core.errors import CoordinatorError
from covey_core.queries.query import MAX_CELLS

from .credentials import authenticate
from .problems import problem
from .scheduler import Scheduler
from .schema import Credential, Role
from .signals import Signals
from .store import Store

HEALTH_PATH = "/healthz"
_MAX_JSON_BYTES = 4 << 20


@dataclass(frozen=True)
class Services:
    store: Store
    scheduler: Scheduler
    signals: Signals


class Guard:
    def __init__(self, app: ASGIApp, store: Store) -> None:
        self._app, self._store = app, store

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._app
        if scope["type"] == "http" and scope["path"] != HEALTH_PATH:
            try:
                await self._admit(Request(scope))
            except CoordinatorError as error:
                handler = problem(error.status or 500, str(error))
        await handler(scope, receive, send)

    async def _admit(self, request: Request) -> None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        caller = await run_in_threadpool(self._look_up, token) if scheme.lower() == "bearer" else None
        if caller is None:
            raise CoordinatorError("the token or invitation is missing, unknown, expired or revoked", 401)
        if "transfer-encoding" in request.headers:
            raise CoordinatorError("a request must state its Content-Length", 411)
        is_answer = caller.role == "site" and request.url.path.endswith("/answer")
        limit = 8 * MAX_CELLS if is_answer else _MAX_JSON_BYTES
        if int(request.headers.get("content-length", 0)) > limit:
            raise CoordinatorError(f"the request is larger than {limit:,} bytes", 413)
        request.state.caller = caller

    def _look_up(self, token: str) -> Credential | None:
        with self._store.transaction() as session:
            return authenticate(session, token)


def _one_of(*roles: Role) -> Callable[..., object]:
    # The unused argument puts the scheme into the OpenAPI document.
    async def caller(request: Request, _: Annotated[object, Depends(HTTPBearer())]) -> Credential:
        credential: Credential = request.state.caller
        if credential.role not in roles:
            raise CoordinatorError(f"this needs a credential of kind {' or '.join(roles)}, not {credential.role}", 403)
        return credential

    return caller


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Analyst = Annotated[Credential, Depends(_one_of("analyst"))]
Agent = Annotated[Credential, Depends(_one_of("site"))]
Invitee = Annotated[Credential, Depends(_one_of("invitation"))]
AnalystOrAgent = Annotated[Credential, Depends(_one_of("analyst", "site"))]
Shared = Annotated[Services, Depends(_services)]
