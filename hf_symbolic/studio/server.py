"""The web server round the page. Of Gradio's many routes, it lets through only those that the page uses."""

import re
import socket
from collections.abc import Callable
from contextlib import suppress

import gradio as gr
import uvicorn
from fastapi import FastAPI
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

from .interface.display import HEAD, PAGE_CSS
from .interface.page import THEME, build_page
from .limits import MAX_UPLOAD_BYTES
from .studio import Studio

# An upload arrives inside a request, and results leave inside the answer. So no route stores or serves a file.
_GRADIOS_OWN = re.compile(r"/(config/?|theme\.css|favicon\.ico|manifest\.json|(assets|static|svelte)(/[\w-][\w.-]*)+)?")
_EVENTS = "/gradio_api/run/predict"
_MAX_REQUEST_BYTES = 2 * MAX_UPLOAD_BYTES
_NOTHING_FROM_ELSEWHERE = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"
_LOCAL_NAMES = ["127.0.0.1", "localhost"]


def run_server(studio: Studio, listener: socket.socket, is_local: bool, on_ready: Callable[[], object]) -> None:
    app: ASGIApp = gr.mount_gradio_app(
        FastAPI(openapi_url=None),
        build_page(studio),
        "/",
        theme=THEME,
        css=PAGE_CSS,
        head=HEAD,
        footer_links=[],
        run_history=False,
        show_error=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        pwa=False,
    )
    app = RequestBodyLimitMiddleware(BaseHTTPMiddleware(app, _gate), _MAX_REQUEST_BYTES)
    if is_local:  # or another site could reach it by giving its own name this computer's address
        app = TrustedHostMiddleware(app, _LOCAL_NAMES)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1))
    on_ready()  # the socket is listening, so a browser that comes early only waits
    with suppress(KeyboardInterrupt):
        server.run([listener])


async def _gate(request: Request, call_next: RequestResponseEndpoint) -> Response:
    if not await _is_from_the_page(request):
        return PlainTextResponse("Not found", 404)
    response = await call_next(request)
    response.headers["Content-Security-Policy"] = _NOTHING_FROM_ELSEWHERE
    return response


async def _is_from_the_page(request: Request) -> bool:
    path = request.scope["path"]
    if request.method in ("GET", "HEAD"):
        return bool(_GRADIOS_OWN.fullmatch(path))
    if path != _EVENTS or request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        return False
    try:
        # Gradio would take an object among the inputs for a file or an address, and fetch it.
        return not any(isinstance(value, dict | list) for value in (await request.json())["data"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
