"""Hold a request's JSON body to the limits on documents before FastAPI parses it."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from covey_core.base.errors import CoordinatorError
from covey_core.base.parsing import check_json


class JsonLimits:
    """Checks a body as a route reads it. It reads none itself, so the guard still decides whose body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and _may_be_json(Headers(scope=scope)):
            receive = _checking(receive)
        await self._app(scope, receive, send)


def _may_be_json(headers: Headers) -> bool:
    """FastAPI can take a body that states no type for JSON."""
    content_type = headers.get("content-type", "")
    return not content_type or "json" in content_type.lower()


def _checking(receive: Receive) -> Receive:
    parts: list[bytes] = []

    async def receive_and_check() -> Message:
        message = await receive()
        if message["type"] == "http.request":
            parts.append(message.get("body", b""))
            if not message.get("more_body"):
                try:
                    check_json(b"".join(parts), "the request", CoordinatorError)
                except CoordinatorError as error:  # FastAPI lets only this kind through while it reads a body.
                    raise HTTPException(422, str(error)) from None
        return message

    return receive_and_check
