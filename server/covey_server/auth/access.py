"""Who may call what. The guard runs before routing, so no route is open by mistake and no body is read for free."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from covey_core.base.errors import CoordinatorError
from covey_core.base.tokens import hash_token
from covey_core.queries.query import MAX_ENTRIES
from covey_server.problems import explain
from covey_server.scheduling.scheduler import Scheduler
from covey_server.scheduling.signals import Signals
from covey_server.settings import Settings
from covey_server.storage.schema import Credential, Role
from covey_server.storage.store import Store

from .credentials import authenticate, require_unrevoked
from .rates import Rates

HEALTH_PATH, LOGIN_PATH, DASHBOARD_PATH = "/healthz", "/login", "/dashboard"
SESSION_COOKIE = "covey_session"
MAX_JSON_BYTES = 4 << 20
_TRUSTED_SECONDS = 1
_MAX_LOGIN_BYTES = 1 << 10
_STRANGERS_PER_SECOND = 50  # Per address, for requests without a good credential.


@dataclass(frozen=True)
class Services:
    settings: Settings
    store: Store
    scheduler: Scheduler
    signals: Signals

    @contextmanager
    def acting_as(self, caller: Credential) -> Iterator[Session]:
        with self.store.transaction() as session:
            require_unrevoked(session, caller)
            yield session


class Guard:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._store = app, services.store
        self._callers, self._strangers = Rates(services.settings.requests_per_second), Rates(_STRANGERS_PER_SECOND)
        self._agents, self._forget_at = dict[tuple[str, bool], Credential](), 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._app
        if scope["type"] == "http" and scope["path"] != HEALTH_PATH:
            request = Request(scope)
            try:
                handler = await self._admit(request) or handler
            except (CoordinatorError, DBAPIError) as error:
                handler = await explain(request, error)
        await handler(scope, receive, send)

    async def _admit(self, request: Request) -> Response | None:
        path: str = request.scope["path"]
        if path == LOGIN_PATH:
            self._pace(self._strangers, request.client.host if request.client else "")
            _check_size(request, _MAX_LOGIN_BYTES)
            return None
        # A cookie opens only the dashboard, so no other site's page can make a browser call the API.
        browser = path == "/" or path.startswith(DASHBOARD_PATH)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        token = request.cookies.get(SESSION_COOKIE, "") if browser else token * (scheme.lower() == "bearer")
        self._pace(self._callers, hash_token(token) if token else "", count=False)
        caller = await self._identify(token, browser) if token else None
        if caller is None:
            self._pace(self._strangers, request.client.host if request.client else "")
            if browser:
                return RedirectResponse(LOGIN_PATH, 303)
            raise CoordinatorError("the token or invitation is missing, unknown, expired or revoked", 401)
        self._callers.count(caller.token_hash)
        _check_size(request, 8 * MAX_ENTRIES if caller.role == "site" and path.endswith("/answer") else MAX_JSON_BYTES)
        request.state.caller = caller
        return None

    def _pace(self, rates: Rates, key: str, *, count: bool = True) -> None:
        if rates.exceeded(key):
            raise CoordinatorError(f"more than {rates.per_second:g} requests per second; slow down", 429)
        if count:
            rates.count(key)

    async def _identify(self, token: str, browser: bool) -> Credential | None:
        """An agent makes many requests a second, so its credential is trusted for a moment."""
        if time.monotonic() > self._forget_at:
            self._agents, self._forget_at = {}, time.monotonic() + _TRUSTED_SECONDS
        agents, key = self._agents, (hash_token(token), browser)
        caller = agents.get(key) or await run_in_threadpool(self._look_up, token, browser)
        if caller and caller.role == "site":
            agents[key] = caller
        return caller

    def _look_up(self, token: str, browser: bool) -> Credential | None:
        with self._store.reading() as session:
            return authenticate(session, token, browser=browser)


def _check_size(request: Request, limit: int) -> None:
    if "transfer-encoding" in request.headers:
        raise CoordinatorError("a request must state its Content-Length", 411)
    if int(request.headers.get("content-length", 0)) > limit:
        raise CoordinatorError(f"the request is larger than {limit:,} bytes", 413)


def require_role(request: Request, *roles: Role) -> Credential:
    credential: Credential = request.state.caller
    if credential.role not in roles:
        raise CoordinatorError(f"this needs a credential of kind {' or '.join(roles)}, not {credential.role}", 403)
    return credential


def _one_of(*roles: Role) -> Callable[..., object]:
    # The unused argument puts the scheme into the OpenAPI document.
    async def caller(request: Request, _: Annotated[object, Depends(HTTPBearer())]) -> Credential:
        return require_role(request, *roles)

    return caller


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Admin = Annotated[Credential, Depends(_one_of("admin"))]
Analyst = Annotated[Credential, Depends(_one_of("analyst"))]
Person = Annotated[Credential, Depends(_one_of("analyst", "admin"))]
Agent = Annotated[Credential, Depends(_one_of("site"))]
Invitee = Annotated[Credential, Depends(_one_of("invitation"))]
Member = Annotated[Credential, Depends(_one_of("analyst", "admin", "site"))]
Watcher = Annotated[Credential, Depends(_one_of("monitor", "admin"))]
Shared = Annotated[Services, Depends(_services)]
