"""Render pages under a policy that lets no script run but the dashboard's own."""

import base64
import hashlib
from importlib.resources import files

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from covey_core.report.page import STYLE as REPORT_STYLE
from covey_core.wire.reports import version_in_words

_STYLE = REPORT_STYLE + (files(__package__) / "dashboard.css").read_text(encoding="utf-8")
_SCRIPT = (files(__package__) / "refresh.js").read_text(encoding="utf-8")
_TEMPLATES = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
_TEMPLATES.globals["version_in_words"] = version_in_words


def _source(text: str) -> str:
    """The entry by which a Content-Security-Policy allows this inline text."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src {_source(_SCRIPT)}; style-src {_source(_STYLE)} {_source(REPORT_STYLE)}; "
        "img-src data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def render(template: str, status: int = 200, **values: object) -> HTMLResponse:
    """A page from a template, with every value escaped."""
    text = _TEMPLATES.get_template(template).render(style=Markup(_STYLE), script=Markup(_SCRIPT), **values)
    return HTMLResponse(text, status, HEADERS)
