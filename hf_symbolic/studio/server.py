"""The web server round the page. Of Gradio's many routes, it lets through only those that the page uses."""

import asyncio
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import gradio as gr
import uvicorn
from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

from ..errors import UserError
from .interface.display import HEAD, PAGE_CSS, sentence
from .interface.page import THEME, build_page
from .limits import MAX_UPLOAD_BYTES, PAGE_CLOSED
from .studio import Studio

# An upload arrives inside a request, and results leave inside the answer. So no route stores or serves a file.
_GRADIOS_OWN = re.compile(r"/(config/?|theme\.css|favicon\.ico|manifest\.json|(assets|static|svelte)(/[\w-][\w.-]*)+)?")
_PING = "/gradio_api/app_id"  # a page that has lost the server asks for this until it answers, and then reloads
_EVENTS, _PDF = "/gradio_api/run/predict", "/pdf"
_MAX_REQUEST_BYTES = 2 * MAX_UPLOAD_BYTES
_NOTHING_FROM_ELSEWHERE = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"
_LOCAL_NAMES = ["127.0.0.1", "localhost"]


def run_server(studio: Studio, listener: socket.socket, is_local: bool, on_ready: Callable[[], object]) -> None:
    server = create_server(studio, is_local)
    on_ready()  # the socket is listening, so a browser that comes early only waits
    with suppress(KeyboardInterrupt):
        server.run([listener])


def create_server(studio: Studio, is_local: bool) -> uvicorn.Server:
    async def pdf(request: Request) -> Response:
        try:
            book = await run_in_threadpool(studio.tunebook, (await request.body()).decode(errors="replace"))
        except UserError as error:
            return PlainTextResponse(sentence(error), 422)
        return Response(book, media_type="application/pdf")

    routes = FastAPI(openapi_url=None)
    routes.add_route(_PDF, pdf, ["POST"])
    app: ASGIApp = gr.mount_gradio_app(
        routes,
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
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1))


async def _gate(request: Request, call_next: RequestResponseEndpoint) -> Response:
    if not await _is_from_the_page(request):
        return PlainTextResponse("Not found", 404)
    await request.body()  # after which all that can be received is the end of the connection
    PAGE_CLOSED.set(closed := threading.Event())
    watcher = asyncio.ensure_future(request.receive())
    watcher.add_done_callback(lambda _: closed.set())
    try:
        response = await call_next(request)
    finally:
        watcher.cancel()
    response.headers["Content-Security-Policy"] = _NOTHING_FROM_ELSEWHERE
    return response


async def _is_from_the_page(request: Request) -> bool:
    path = request.scope["path"]
    if request.method in ("GET", "HEAD"):
        return path == _PING or bool(_GRADIOS_OWN.fullmatch(path))
    if path not in (_EVENTS, _PDF) or request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        return False
    try:
        # Gradio would take an object among the inputs for a file or an address, and fetch it.
        return path == _PDF or not any(isinstance(value, dict | list) for value in (await request.json())["data"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
