"""Serves the workbench over HTTP to a single user.

Every path starts with a random token. A cookie is unsafe, since browsers send cookies to every
port of a host.
"""

import secrets
import tempfile
from contextlib import ExitStack
from pathlib import Path

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cpa._core import CpaError
from cpa.project.database import ClientState, ConflictError
from cpa.workbench import messages
from cpa.workbench.messages import parse_message
from cpa.workbench.session import Workbench

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
"""Explicit, because on Windows `mimetypes` reads the registry, which is often wrong."""
_MAX_REQUEST_BYTES = 32 << 20
_ALLOWED_HOSTS = ("127.0.0.1", "localhost")
_COMMON_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'"
_SECURITY_HEADERS = {
    "Content-Security-Policy": f"{_COMMON_POLICY}; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; frame-src 'self'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# A published entry has inline styles, and may run no scripts.
_ENTRY_POLICY = (
    f"{_COMMON_POLICY}; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'; "
    "sandbox allow-same-origin"
)


class TokenAuthMiddleware:
    """Rejects requests with a wrong token, host or origin, and adds the security headers."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        forbidden_response = Response(
            "Open the whole address that `cpa label` printed.\n", 403, None, "text/plain"
        )
        app = self.app if self._is_authorized(scope) else forbidden_response
        await app(scope, receive, send_with_headers)

    def _is_authorized(self, scope: Scope) -> bool:
        """Check the host, origin and token. Any port is allowed, since a tunnel may remap it."""
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        hostname, _, port = host.partition(":")
        is_local = hostname in _ALLOWED_HOSTS and (not port or port.isdigit())
        is_same_origin = headers.get("origin", f"http://{host}") == f"http://{host}"
        token = scope["path"].removeprefix("/").partition("/")[0]
        return (
            is_local
            and is_same_origin
            and secrets.compare_digest(token.encode(), self.token.encode())
        )


def create_app(workbench: Workbench, token: str) -> ASGIApp:
    static_files = {
        path.name: path for path in _STATIC_DIRECTORY.iterdir() if path.suffix in _MEDIA_TYPES
    }

    def serve_static_file(request: Request) -> Response:
        path = static_files.get(request.path_params.get("name", "index.html"))
        return (
            FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])
            if path
            else Response(None, 404)
        )

    def serve_entry(request: Request) -> Response:
        try:
            page = workbench.render_entry(request.query_params.get("verb"))
        except CpaError as error:
            return Response(
                str(error), 200, {"Content-Security-Policy": _ENTRY_POLICY}, "text/plain"
            )
        return HTMLResponse(page, headers={"Content-Security-Policy": _ENTRY_POLICY})

    async def handle_api_request(request: Request) -> Response:
        try:
            body = await request.body()
        except ClientDisconnect as error:
            raise CpaError(messages.INVALID_REQUEST) from error
        return await run_in_threadpool(
            _dispatch_request, workbench, request.path_params["name"], body
        )

    routes = [
        Route("/", serve_static_file),
        Route("/entry", serve_entry),
        Route("/api/{name}", handle_api_request, methods=["POST"]),
        Route("/{name}", serve_static_file),
    ]
    app = Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        exception_handlers={CpaError: _build_error_response, OSError: _build_error_response},
        max_body_size=_MAX_REQUEST_BYTES,
    )
    return TokenAuthMiddleware(app, token)


def _dispatch_request(workbench: Workbench, name: str, body: bytes) -> Response:
    match name:
        case "about":
            return JSONResponse(workbench.get_config())
        case "news":
            request = parse_message(messages.UPDATES_REQUEST, body)
            return JSONResponse(workbench.poll_updates(request.verb, request.known_versions))
        case "act":
            envelope = parse_message(messages.COMMAND_ENVELOPE, body)
            command = parse_message(messages.COMMAND, body)
            client = ClientState(envelope.tab, envelope.base_revision)
            return JSONResponse(workbench.execute_command(envelope.verb, command, client))
        case "ask":
            verb = parse_message(messages.QUERY_ENVELOPE, body).verb
            return JSONResponse(workbench.execute_query(verb, parse_message(messages.QUERY, body)))
        case "export":
            return _build_download_response(workbench, parse_message(messages.EXPORT_REQUEST, body))
    raise CpaError(messages.INVALID_REQUEST)


def _build_download_response(workbench: Workbench, request: messages.ExportRequest) -> Response:
    """Send the export as a download, which works through a tunnel and overwrites no file."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cpa-")))
        path = workbench.export(
            request.export_type, request.verb, request.suffix, directory, request.has_examples
        )
        cleanup = BackgroundTask(stack.pop_all().close)
    return FileResponse(path, media_type="application/octet-stream", background=cleanup)


def _build_error_response(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 409 if isinstance(error, ConflictError) else 400)
