"""Serves one scan's report to this machine alone, and takes its verdicts."""

import os
import secrets
import socket
from collections.abc import Callable
from typing import Any

import waitress
from flask import Flask, Response, abort, jsonify, request, send_file
from flask.typing import ResponseReturnValue

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.schema import Schema
from oddroad.events.embeddings import as_text
from oddroad.review.query import PictureQuery
from oddroad.review.session import ReviewSession

_LOOPBACK = "127.0.0.1"
_USUAL_PORTS = range(20_000, 30_000)  # below those that systems hand out to connections
_WRONG_TOKEN = (
    "Open the whole address that `oddroad review` printed: its token is new at each start. "
    "Changes that were not yet saved have waited in this browser, and are saved then."
)
_LARGEST_REQUEST = 64 * 2**20
_PICTURE_TYPES = {".jpg": "image/jpeg", ".mp4": "video/mp4", ".webm": "video/webm"}
_HEADERS = {
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class _Said(Schema):
    opinions: list[dict[str, Any]]


def make_app(session: ReviewSession, token: str, query: PictureQuery | None = None) -> Flask:
    """The token goes in each address: a cookie would also be sent to every other port of this machine."""
    app = Flask(__name__, static_folder=None)
    # A page from elsewhere can have its own name resolve to loopback, but its requests then carry that name.
    app.config.update(TRUSTED_HOSTS=[_LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=_LARGEST_REQUEST)
    pictures = query or PictureQuery()

    @app.before_request
    def check_token() -> None:
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, _WRONG_TOKEN)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(OddroadError)
    @app.errorhandler(OSError)
    def name_the_cause(error: Exception) -> ResponseReturnValue:
        return jsonify(error=str(error)), 400 if isinstance(error, OddroadError) else 500

    @app.get("/")
    def page() -> ResponseReturnValue:
        return session.page()

    @app.get("/api/vectors")
    def vectors() -> ResponseReturnValue:
        return Response(session.vectors(), mimetype="application/octet-stream")

    @app.get("/api/verdicts")
    def news() -> ResponseReturnValue:
        return session.news(request.args.get("since", 0, int))

    @app.post("/api/verdicts")
    def save() -> ResponseReturnValue:
        refused = session.save(_Said.parse(request.get_json(), "the request", UsageError).opinions)
        return session.news(request.args.get("since", 0, int)) | {"refused": refused}

    @app.post("/api/embedding")
    def embedding() -> ResponseReturnValue:
        return {"vector": as_text(pictures.embed(request.get_data(), session.scan))}

    @app.post("/api/index")
    def start_indexing() -> ResponseReturnValue:
        return session.indexer.start(session.events, request.args.get("download") == "true")

    @app.get("/api/index")
    def indexing() -> ResponseReturnValue:
        return session.indexer.progress

    @app.get("/api/matches")
    def matches() -> ResponseReturnValue:
        # Any sooner, matching would load the model itself, and might download it unasked.
        if "done" not in session.indexer.progress:
            raise UsageError("the search is not ready: search again")
        return session.matches(request.args["words"], request.args["scan"])

    @app.get("/<path:name>")
    def picture(name: str) -> ResponseReturnValue:
        path = session.picture(name)
        if path is None or path.suffix not in _PICTURE_TYPES:
            abort(404)
        return send_file(path, _PICTURE_TYPES[path.suffix])

    return app


def serve(session: ReviewSession, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Until it is interrupted. `on_ready` is given the address to open. Port 0 is any free one.

    With no port, each folder has its own: a browser keeps unsaved changes by port, and so still has them
    after a restart.
    """
    usual = _USUAL_PORTS[int(session.key, 16) % len(_USUAL_PORTS)]
    listener, token = _listen([usual, 0] if port is None else [port]), secrets.token_urlsafe(24)
    server = waitress.create_server(make_app(session, token), sockets=[listener], threads=8)
    try:
        on_ready(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}")
        server.run()
    finally:
        server.close()
        session.indexer.stop()


def _listen(ports: list[int]) -> socket.socket:
    """On the first that is free."""
    for port in ports:
        try:
            return socket.create_server((_LOOPBACK, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
    raise UsageError(f"cannot listen on port {port}: {reason}; name another with --port")
