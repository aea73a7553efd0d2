"""Serves one scan's report to this machine alone, and takes its verdicts."""

import secrets
from collections.abc import Callable
from pathlib import Path

import waitress
from flask import Flask, Response, abort, jsonify, request, send_file
from flask.typing import ResponseReturnValue

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.schema import Schema
from oddroad.events.embeddings import as_text
from oddroad.events.verdicts import Opinion
from oddroad.review.query import PictureQuery
from oddroad.review.session import ReviewSession

_LOOPBACK = "127.0.0.1"
_LARGEST_REQUEST = 64 * 2**20
_PICTURE_TYPES = {".jpg": "image/jpeg", ".mp4": "video/mp4", ".webm": "video/webm"}
_HEADERS = {
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class _Said(Schema):
    opinions: list[Opinion]


def make_app(session: ReviewSession, token: str, query: PictureQuery | None = None) -> Flask:
    """The token goes in each address: a cookie would also be sent to every other port of this machine."""
    app = Flask(__name__, static_folder=None)
    # A page from elsewhere can have its own name resolve to loopback, but its requests then carry that name.
    app.config.update(TRUSTED_HOSTS=[_LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=_LARGEST_REQUEST)
    pictures = query or PictureQuery()

    @app.before_request
    def check_token() -> None:
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the whole address that `oddroad review` printed, with its token.")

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
        session.save(_Said.parse(request.get_json(), "the request", UsageError).opinions)
        return news()

    @app.post("/api/embedding")
    def embedding() -> ResponseReturnValue:
        return {"vector": as_text(pictures.embed(request.get_data(), session.scan))}

    @app.get("/<path:name>")
    def picture(name: str) -> ResponseReturnValue:
        path = session.picture(name)
        if path is None or path.suffix not in _PICTURE_TYPES:
            abort(404)
        return send_file(path, _PICTURE_TYPES[path.suffix])

    return app


def serve(
    folder: Path,
    port: int,
    on_ready: Callable[[str], None],
    notify: Callable[[str], None],
    problems: Callable[[], list[str]],
) -> None:
    """Until it is interrupted. Port 0 is any free one. `on_ready` is given the address to open."""
    session, token = ReviewSession(folder, notify, problems), secrets.token_urlsafe(24)
    try:
        server = waitress.create_server(make_app(session, token), host=_LOOPBACK, port=port, threads=8)
    except OSError as error:
        raise UsageError(
            f"cannot listen on port {port}: {error.strerror}; name another with --port"
        ) from error
    try:
        on_ready(f"http://{_LOOPBACK}:{server.effective_port}/?token={token}")
        server.run()
    finally:
        server.close()
