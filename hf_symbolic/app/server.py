"""The web server round the page. Of Gradio's many routes, it lets through only those that the page uses."""

import re
import socket
from collections.abc import Callable
from contextlib import suppress

import gradio as gr
import uvicorn
from fastapi import FastAPI
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..workflows.studio.limits import MAX_UPLOAD_BYTES
from ..workflows.studio.studio import Studio
from .display import HEAD, PAGE_CSS
from .page import THEME, build_page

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
    app = _Gate(RequestBodyLimitMiddleware(app, _MAX_REQUEST_BYTES))
    if is_local:  # or another site could reach it by giving its own name this computer's address
        app = TrustedHostMiddleware(app, _LOCAL_NAMES)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1))
    on_ready()  # the socket is listening, so a browser that comes early only waits
    with suppress(KeyboardInterrupt):
        server.run([listener])


class _Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _NOTHING_FROM_ELSEWHERE
            await send(message)

        if scope["type"] == "lifespan" or _is_from_the_page(scope):
            await self.app(scope, receive, send_with_policy)
        else:
            await PlainTextResponse("Not found", 404)(scope, receive, send)


def _is_from_the_page(scope: Scope) -> bool:
    if scope["method"] == "POST":
        return scope["path"] == _EVENTS and Headers(scope=scope).get("sec-fetch-site", "same-origin") == "same-origin"
    return scope["method"] in ("GET", "HEAD") and bool(_GRADIOS_OWN.fullmatch(scope["path"]))
