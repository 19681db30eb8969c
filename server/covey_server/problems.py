"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from covey_core.errors import CoordinatorError, explain_invalid


def problem(status: int, detail: str) -> JSONResponse:
    return JSONResponse(
        {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail},
        status,
        {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None,
        "application/problem+json",
    )


async def _explain(_: Request, error: Exception) -> JSONResponse:
    match error:
        case CoordinatorError():
            return problem(error.status or 500, str(error))
        case RequestValidationError():
            return problem(422, explain_invalid(error.errors()))
        case HTTPException():
            return problem(error.status_code, error.detail)
    return problem(500, "the coordinator hit an error; see its log")


def answer_errors_with_problems(app: FastAPI) -> None:
    for kind in (CoordinatorError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _explain)
