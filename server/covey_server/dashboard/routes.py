"""The dashboard's routes. A form is taken only from its own pages, with the session's CSRF token."""

import hashlib
import hmac
import io
import time
import zipfile
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import delete, select

from covey_core.base.errors import CoordinatorError, StudyError
from covey_core.base.parsing import parse_toml
from covey_core.report.page import Report
from covey_core.study.file import StudyFile
from covey_core.study.results import result_from_json
from covey_core.wire.messages import StudyId
from covey_core.wire.outlook import NoiseOutlook
from covey_server import studies
from covey_server.auth import credentials
from covey_server.auth.access import DASHBOARD_PATH, LOGIN_PATH, SESSION_COOKIE, Services, Shared, require_role
from covey_server.storage import reports
from covey_server.storage.schema import Credential, Site

from .pages import HEADERS, render

router = APIRouter(include_in_schema=False)

_STUDY = DASHBOARD_PATH + "/studies/{study_id}"


def _csrf_token(request: Request) -> str:
    return hashlib.sha256(f"csrf {request.cookies.get(SESSION_COOKIE)}".encode()).hexdigest()


def _refuse_other_sites(request: Request) -> None:
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise CoordinatorError("this form came from another site's page", 403)


async def _viewer(request: Request) -> Credential:
    return require_role(request, "analyst", "admin")


async def _actor(request: Request, csrf: Annotated[str, Form()] = "") -> Credential:
    """The caller of a form that changes something."""
    _refuse_other_sites(request)
    if not hmac.compare_digest(csrf.encode(), _csrf_token(request).encode()):
        raise CoordinatorError("this form is out of date; load the page again", 403)
    return await _viewer(request)


Viewer = Annotated[Credential, Depends(_viewer)]
Actor = Annotated[Credential, Depends(_actor)]


def _home() -> RedirectResponse:
    return RedirectResponse(DASHBOARD_PATH, 303)


@router.get(LOGIN_PATH)
def login_form() -> HTMLResponse:
    return render("login.html", caller=None, error=None)


@router.post(LOGIN_PATH)
def log_in(request: Request, services: Shared, token: Annotated[str, Form()] = "") -> Response:
    """Trade a person's token for a session's cookie."""
    _refuse_other_sites(request)
    with services.store.reading() as session:
        caller = credentials.authenticate(session, token.strip())
    if caller is None or caller.role not in ("analyst", "admin"):
        return render("login.html", 401, caller=None, error="That is not a valid token of an analyst or an admin.")
    with services.store.transaction() as session:
        cookie = credentials.open_session(session, caller)
    response = _home()
    secure = bool(services.settings.tls_cert or services.settings.behind_proxy)
    response.set_cookie(SESSION_COOKIE, cookie, secure=secure, httponly=True, samesite="strict")
    return response


@router.post(DASHBOARD_PATH + "/logout")
def log_out(caller: Actor, services: Shared) -> Response:
    with services.store.transaction() as session:
        session.execute(delete(Credential).filter_by(token_hash=caller.token_hash))
    response = RedirectResponse(LOGIN_PATH, 303)
    response.delete_cookie(SESSION_COOKIE)
    return response


@router.get("/")
def root(_: Viewer) -> Response:
    return _home()


def _overview(
    template: str, request: Request, caller: Credential, services: Services, status: int = 200, **values: object
) -> HTMLResponse:
    """Render a page of the caller's studies and all sites."""
    with services.store.reading() as session:
        sites = session.scalars(select(Site).order_by(Site.name)).all()
        noise = NoiseOutlook.of(reports.keys_and_trust(session).stances)
    listed = studies.latest(services, caller)[::-1]
    values = {"error": None, "draft": "", "now": time.time(), "noise": noise} | values
    return render(template, status, caller=caller, csrf=_csrf_token(request), sites=sites, studies=listed, **values)


@router.get(DASHBOARD_PATH)
def overview(request: Request, caller: Viewer, services: Shared) -> HTMLResponse:
    return _overview("overview.html", request, caller, services)


@router.get(DASHBOARD_PATH + "/live")
def live_part(request: Request, caller: Viewer, services: Shared) -> HTMLResponse:
    """The part of the overview that its script refreshes."""
    return _overview("live.html", request, caller, services)


@router.post(DASHBOARD_PATH + "/studies")
def submit(request: Request, caller: Actor, services: Shared, study: Annotated[str, Form()] = "") -> Response:
    """Submit a pasted study file. If it is refused, show why beside the text."""
    require_role(request, "analyst")
    try:
        # Not `load_study`, which would open a file that the text names.
        content = parse_toml(study, "the study", StudyError)
        studies.submit(services, caller, StudyFile.parse(content, "the study", StudyError))
    except (StudyError, CoordinatorError) as error:
        return _overview("overview.html", request, caller, services, 422, error=str(error), draft=study)
    return _home()


@router.post(_STUDY + "/cancel")
def cancel(study_id: StudyId, request: Request, caller: Actor, services: Shared) -> Response:
    try:
        studies.cancel(services, caller, study_id)
    except CoordinatorError as error:
        return _overview("overview.html", request, caller, services, error.status or 409, error=str(error))
    return _home()


@router.get(_STUDY + "/report")
def report(study_id: StudyId, caller: Viewer, services: Shared) -> HTMLResponse:
    result = result_from_json(studies.result_json(services, caller, study_id), "the result")
    return HTMLResponse(Report(result).page(), headers=HEADERS)


@router.get(_STUDY + "/results.zip")
def results(study_id: StudyId, caller: Viewer, services: Shared) -> Response:
    """The result's file, with its report, tables and figures."""
    text = studies.result_json(services, caller, study_id)
    result = result_from_json(text, "the result")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in {result.file_name: text, **Report(result).files()}.items():
            archive.writestr(name, part)
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="covey-{study_id}.zip"'}
    return Response(content.getvalue(), headers=headers, media_type="application/zip")
