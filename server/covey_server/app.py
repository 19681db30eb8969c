"""The web application."""

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import select

from covey_core.base.version import VERSION

from .api import agent_routes, analyst_routes, credential_routes
from .api.bodies import JsonLimits
from .api.metrics import Timing, new_registry
from .auth.access import HEALTH_PATH, Guard, Services, Watcher
from .dashboard import routes as dashboard
from .problems import answer_errors_with_problems


def create_app(services: Services) -> FastAPI:
    """The API and the dashboard. The middleware that is added last sees a request first."""
    app = FastAPI(title="Covey", version=VERSION, openapi_url="/v1/openapi.json", docs_url=None, redoc_url=None)
    app.state.services = services
    registry = new_registry(services.store)
    app.add_middleware(JsonLimits)
    app.add_middleware(Guard, services=services)
    app.add_middleware(Timing, registry=registry)
    answer_errors_with_problems(app)
    for routes in (agent_routes, analyst_routes, credential_routes, dashboard):
        app.include_router(routes.router)

    @app.get(HEALTH_PATH)
    def health() -> dict[str, str]:
        with services.store.reading() as session:
            session.execute(select(1))
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    def metrics(_: Watcher) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app
