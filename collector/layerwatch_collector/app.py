"""Puts the routes together, and maps each kind of error to its status in one place."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response

from layerwatch_collector._optional import present
from layerwatch_collector.api import conversations, drift, gate, operations, projects, rules, traces
from layerwatch_collector.api.common import RouteOnRawPath
from layerwatch_collector.metrics.exposition import Exposition
from layerwatch_collector.origins import OriginGuard
from layerwatch_collector.otlp import http, replies
from layerwatch_collector.otlp.records import Rejected
from layerwatch_collector.services import Services
from layerwatch_collector.store.database import StoreUnavailable
from layerwatch_detectors.errors import InputError

_ROUTERS = (
    http.router,
    operations.router,
    projects.index,
    projects.router,
    traces.router,
    conversations.router,
    gate.router,
    drift.router,
    rules.router,
    *(module.router for module in present("pages")),
)
_HEADERS = {
    401: {"WWW-Authenticate": 'Basic realm="Layerwatch: any user name, and a token as the password"'},
    503: {"Retry-After": str(replies.RETRY_SECONDS)},
}


def create_app(services: Services) -> FastAPI:
    app = FastAPI(
        title="Layerwatch",
        version=version("layerwatch"),
        docs_url=None,  # both viewers load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,  # some exporters report success on a redirect without following it
    )
    app.state.services = services
    app.state.exposition = Exposition(services)
    for router in _ROUTERS:
        app.include_router(router)
    for kind in (InputError, RequestValidationError, Rejected, StoreUnavailable):
        app.add_exception_handler(kind, _answer)
    app.add_middleware(RouteOnRawPath)
    app.add_middleware(
        OriginGuard, has_tokens=not services.access.open, public_url=services.settings.public_url
    )
    return app


def _answer(_: Request, error: Exception) -> Response:
    status, detail = 400, str(error)
    if isinstance(error, Rejected):
        status = error.status
    elif isinstance(error, StoreUnavailable):
        status, detail = 503, f"the store is unavailable: {error}"
    elif isinstance(error, RequestValidationError):
        detail = "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
    return JSONResponse({"detail": detail}, status, _HEADERS.get(status))
