"""Errors as RFC 9457 problem documents."""

import logging
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import DBAPIError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from covey_core.base.errors import CoordinatorError, explain_invalid

from .storage.store import first_line

log = logging.getLogger(__name__)


def problem(status: int, detail: str) -> JSONResponse:
    """A reply with a problem document."""
    return JSONResponse(
        {
            "type": "about:blank",
            "title": HTTPStatus(status).phrase,
            "status": status,
            "detail": detail.encode(errors="replace").decode(),
        },
        status,
        {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None,
        "application/problem+json",
    )


async def explain(_: Request, error: Exception) -> JSONResponse:
    """The reply to an error. An unexpected one's message is kept back, since it could quote a total."""
    match error:
        case CoordinatorError():
            return problem(error.status or 500, str(error))
        case RequestValidationError():
            return problem(422, explain_invalid(error.errors()))
        case DBAPIError():
            log.warning("the database failed: %s", first_line(error))
            return problem(503, "the coordinator's database is unavailable; try again")
        case ClientDisconnect():
            return problem(400, "the request was cut off")
        case HTTPException():
            return problem(error.status_code, error.detail)
    return problem(500, "the coordinator hit an error; see its log")


def answer_errors_with_problems(app: FastAPI) -> None:
    """Make every error of the application a problem document."""
    for kind in (CoordinatorError, RequestValidationError, HTTPException, DBAPIError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, explain)
