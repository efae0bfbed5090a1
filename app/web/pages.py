"""The static pages: the console and the API's reference. They hold no data, so they need no token."""

from importlib.resources import files

from flask import Blueprint, Response, send_from_directory

blueprint = Blueprint("pages", __name__, static_folder="static", static_url_path="/static")


@blueprint.get("/")
def console() -> Response:
    return blueprint.send_static_file("index.html")


@blueprint.get("/docs")
def reference() -> Response:
    return blueprint.send_static_file("docs.html")


@blueprint.get("/docs/<path:name>")
def swagger_file(name: str) -> Response:
    return send_from_directory(str(files("flask_openapi_swagger") / "templates" / "swagger"), name)
