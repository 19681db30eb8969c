"""Prometheus metrics. Their labels hold no user's text."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from covey_server.storage.schema import Site, StudyRecord
from covey_server.storage.store import Store


class _StoreCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        studies = GaugeMetricFamily("covey_studies", "Studies by state.", labels=["state"])
        with self._store.reading() as session:
            for state, count in session.execute(select(StudyRecord.state, func.count()).group_by(StudyRecord.state)):
                studies.add_metric([state], count)
            online = [site.online for site in session.scalars(select(Site))]
        yield studies
        yield GaugeMetricFamily("covey_sites", "Sites that have joined.", len(online))
        yield GaugeMetricFamily("covey_sites_online", "Sites that asked for work lately.", sum(online))


def new_registry(store: Store) -> CollectorRegistry:
    """A registry with the process's metrics, and the numbers of studies and sites."""
    registry = CollectorRegistry()
    registry.register(_StoreCollector(store))
    ProcessCollector(registry=registry)
    return registry


class Timing:
    """Middleware that times each request, by route and status."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "covey_request_seconds",
            "Requests, long polls included.",
            ["route", "status"],
            registry=registry,
            buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 35),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.monotonic()
        status = 500  # Unless a reply is started.

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, watch)
        finally:
            route = getattr(scope.get("route"), "name", "none")
            self._seconds.labels(route, status).observe(time.monotonic() - start)
