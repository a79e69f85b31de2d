"""The page's web application. Every address starts with a secret token."""

import io
import secrets
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import flask
from pydantic import BaseModel, TypeAdapter, ValidationError
from werkzeug.exceptions import HTTPException

from metaqa.data.matching import Span
from metaqa.errors import UserError
from metaqa.examples import refuse_half_characters
from metaqa.review import views
from metaqa.review.session import Review
from metaqa.review.sheet import ConflictError, Typed
from metaqa.tables.headings import ABSENT, BETWEEN_VALUES
from metaqa.tables.sheets.writing import SUFFIXES, refuse_too_large
from metaqa.tables.table import Table

HOST = "127.0.0.1"
_MOST_BYTES = 2**20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _Value(BaseModel):
    text: str
    place: Span | None = None  # if the person pointed to it


class _Change(BaseModel):
    """By field: the new values, or None to take the label away; and the label that was shown."""

    cells: dict[str, list[_Value] | None]
    seen: dict[str, str | None]


def application(review: Review, token: str) -> flask.Flask:
    app = flask.Flask(__name__, static_url_path=f"/{token}/static")
    app.config["MAX_CONTENT_LENGTH"] = _MOST_BYTES
    app.json.sort_keys = False  # type: ignore[attr-defined]
    names, request = review.folder.names, flask.request
    numbers = {name: number for number, name in enumerate(names)}
    pages = flask.Blueprint("review", __name__, url_prefix=f"/{token}")

    @app.before_request
    def guard() -> None:
        """Another site can make a browser send requests here, or give its own name our address."""
        hosts = [f"{host}:{request.environ['SERVER_PORT']}" for host in (HOST, "localhost")]
        hosts += [host.removesuffix(":80") for host in hosts]
        given = request.path.split("/")[1].encode("utf-8", "replace")
        is_ours = request.headers.get("Host") in hosts and request.origin in (
            None,
            f"http://{request.host}",
        )
        if not is_ours or not secrets.compare_digest(given, token.encode()):
            flask.abort(403, "Open the address that `metaqa review` printed.")
        if (request.view_args or {}).get("number", -1) >= len(names):
            flask.abort(404)

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(UserError)
    @app.errorhandler(OSError)
    @app.errorhandler(ValidationError)
    @app.errorhandler(HTTPException)
    def refused(error: Exception) -> Any:
        if isinstance(error, HTTPException):
            return {"error": error.description}, error.code
        return {"error": str(error)}, 409 if isinstance(error, ConflictError) else 400

    @pages.get("/")
    def page() -> Any:
        return app.send_static_file("index.html")

    @pages.get("/state")
    def state() -> Any:
        review.refresh()
        return views.state(review)

    @pages.post("/next")
    def next_row() -> Any:
        skipped = _body(list[int])
        name = review.next({names[n] for n in skipped if 0 <= n < len(names)})
        return {"number": None if name is None else numbers[name]}

    @pages.get("/documents/<int:number>")
    def document(number: int) -> Any:
        review.show(names[number])
        return views.document(review, number)

    @pages.get("/documents/<int:number>/pages/<int:page>")
    def picture(number: int, page: int) -> Any:
        found = review.load(names[number]).document
        if not found or not 0 < page <= len(found.page_starts):
            flask.abort(404)
        return flask.send_file(views.picture(review.folder.file(found.name), page), "image/jpeg")

    @pages.get("/rows/<int:number>")
    def row(number: int) -> Any:
        return views.row(review, number)

    @pages.post("/rows/<int:number>")
    def change(number: int) -> Any:
        given = _body(_Change)
        cells = {name: None if own is None else _typed(own) for name, own in given.cells.items()}
        review.change(names[number], cells, given.seen)
        return views.row(review, number)

    @pages.post("/undo")
    def undo() -> Any:
        _body(dict)
        return {"number": numbers[review.undo()]}

    @pages.get("/table")
    def table() -> Any:
        return views.table(review, max(request.args.get("first", 0, int), 0))

    @pages.get("/table.<suffix>")
    def download(suffix: str) -> Any:
        if f".{suffix}" not in SUFFIXES or not review.fields:
            flask.abort(404)
        with TemporaryDirectory() as folder:
            refuse_too_large(
                path := Path(folder, f"table.{suffix}"), len(names), len(review.fields)
            )
            Table(review.fields, review.table(), review.learner.scores).write(path)
            data = io.BytesIO(path.read_bytes())
        return flask.send_file(data, as_attachment=True, download_name=path.name)

    @pages.post("/fields")
    def fields() -> Any:
        review.set_fields(_body(list[dict[str, Any]]))
        return views.state(review)

    @pages.post("/model")
    def save_model() -> Any:
        if not (name := _body(str).strip()):
            raise UserError("Name a new folder for the model.")
        review.save_model(folder := Path(name).expanduser().absolute())
        return {"folder": str(folder)}

    app.register_blueprint(pages)
    return app


def _body(shape: Any) -> Any:
    """It must be sent as JSON, which a form on another site cannot do."""
    return TypeAdapter(shape).validate_python(flask.request.get_json())


def _typed(values: list[_Value]) -> Typed:
    texts = [text for value in values if (text := " ".join(value.text.split()))]
    refuse_half_characters(text := BETWEEN_VALUES.join(texts) or ABSENT, "the cell")
    return Typed(text, tuple(value.place for value in values if value.place))
