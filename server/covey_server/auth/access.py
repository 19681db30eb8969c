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

HEALTH_PATH = "/healthz"
LOGIN_PATH = "/login"
DASHBOARD_PATH = "/dashboard"
SESSION_COOKIE = "covey_session"
MAX_JSON_BYTES = 4 << 20
_MAX_ANSWER_BYTES = 8 * MAX_ENTRIES
_TRUSTED_SECONDS = 1  # How long an agent's credential is not looked up again, and so how late a revocation can be.
_MAX_LOGIN_BYTES = 1 << 10
_STRANGERS_PER_SECOND = 50  # Per address, for requests without a good credential.


@dataclass(frozen=True)
class Services:
    """What every route may use."""

    settings: Settings
    store: Store
    scheduler: Scheduler
    signals: Signals

    @contextmanager
    def acting_as(self, caller: Credential) -> Iterator[Session]:
        """A transaction in which the caller's credential is known to be unrevoked."""
        with self.store.transaction() as session:
            require_unrevoked(session, caller)
            yield session


class Guard:
    """Middleware that identifies the caller, and limits the rate and the size of its requests."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._store = services.store
        self._callers = Rates(services.settings.requests_per_second)
        self._strangers = Rates(_STRANGERS_PER_SECOND)
        self._agents: dict[tuple[str, bool], Credential] = {}  # By the token's hash, and whether it is a cookie.
        self._forget_at = 0.0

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
        """Note the caller on the request and return None, or return a redirect. Raises CoordinatorError."""
        path: str = request.scope["path"]
        address = request.client.host if request.client else ""
        if path == LOGIN_PATH:
            self._pace(self._strangers, address)
            _check_size(request, _MAX_LOGIN_BYTES)
            return None
        # A cookie opens only the dashboard, so no other site's page can make a browser call the API.
        browser = path == "/" or path.startswith(DASHBOARD_PATH)
        token = request.cookies.get(SESSION_COOKIE, "") if browser else _bearer_token(request)
        self._pace(self._callers, hash_token(token) if token else "", count=False)
        caller = await self._identify(token, browser) if token else None
        if caller is None:
            self._pace(self._strangers, address)
            if browser:
                return RedirectResponse(LOGIN_PATH, 303)
            raise CoordinatorError("the token or invitation is missing, unknown, expired or revoked", 401)
        self._callers.count(caller.token_hash)
        is_answer = caller.role == "site" and path.endswith("/answer")
        _check_size(request, _MAX_ANSWER_BYTES if is_answer else MAX_JSON_BYTES)
        request.state.caller = caller
        return None

    def _pace(self, rates: Rates, key: str, *, count: bool = True) -> None:
        """Refuse a caller that is over its rate, and otherwise count this request."""
        if rates.exceeded(key):
            raise CoordinatorError(f"more than {rates.per_second:g} requests per second; slow down", 429)
        if count:
            rates.count(key)

    async def _identify(self, token: str, browser: bool) -> Credential | None:
        """The token's credential. An agent makes many requests a second, so its own is trusted for a moment."""
        if time.monotonic() > self._forget_at:
            self._agents = {}
            self._forget_at = time.monotonic() + _TRUSTED_SECONDS
        agents = self._agents  # A slow look-up must not enter a later moment's cache.
        key = hash_token(token), browser
        caller = agents.get(key) or await run_in_threadpool(self._look_up, token, browser)
        if caller and caller.role == "site":
            agents[key] = caller
        return caller

    def _look_up(self, token: str, browser: bool) -> Credential | None:
        with self._store.reading() as session:
            return authenticate(session, token, browser=browser)


def _bearer_token(request: Request) -> str:
    """The token in the Authorization header; empty if there is none, or it is of another scheme."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


def _check_size(request: Request, limit: int) -> None:
    if "transfer-encoding" in request.headers:
        raise CoordinatorError("a request must state its Content-Length", 411)
    if int(request.headers.get("content-length", 0)) > limit:
        raise CoordinatorError(f"the request is larger than {limit:,} bytes", 413)


def require_role(request: Request, *roles: Role) -> Credential:
    """The caller's credential, if it has one of these roles."""
    credential: Credential = request.state.caller
    if credential.role not in roles:
        raise CoordinatorError(f"this needs a credential of kind {' or '.join(roles)}, not {credential.role}", 403)
    return credential


def _one_of(*roles: Role) -> Callable[..., object]:
    """A route's dependency that admits these roles."""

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
