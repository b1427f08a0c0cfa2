"""What the server refuses before Gradio sees it."""

from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from app.page import upload
from galm.readers.limits import MB

MAX_JSON_BYTES = 50 * MB
# Gradio's routes that read, keep or fetch files. The page needs none of them.
CLOSED = tuple(f"/gradio_api/{route}" for route in ("file", "proxy", "upload", "process_recording", "deep_link"))


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if any(route in scope["path"] for route in CLOSED):
            return await PlainTextResponse("This server neither serves nor keeps files.", 403)(scope, receive, send)
        files = Headers(scope=scope).get("content-type", "").startswith("multipart/form-data")
        limit = upload.MAX_BYTES + MB if files else MAX_JSON_BYTES
        await RequestBodyLimitMiddleware(self.app, limit)(scope, receive, send)
