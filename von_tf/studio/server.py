"""The studio's addresses. A request names all that it needs, so tabs share nothing but caches."""

import io
from typing import Any

import numpy as np
from flask import Flask, Response, abort, jsonify, request, send_file
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from von_tf.apps import inversion
from von_tf.apps.objects import is_trained_view
from von_tf.apps.options import TEXTURE_SIZE, TRIANGLES
from von_tf.errors import UserError
from von_tf.geometry.voxels import rotation_to_world
from von_tf.io.gallery import to_image
from von_tf.models.base import Ability
from von_tf.studio.design import Budget, Code, Design, Look, read
from von_tf.studio.library import Library
from von_tf.studio.source import Source
from von_tf.studio.variations import WALL_SIZE, Wall, variations
from von_tf.studio.workshop import Workshop

_LARGEST_UPLOAD = 30_000_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _guarded_app() -> Flask:
    app = Flask(__name__, static_folder="page", static_url_path="/page")
    # Another site's name can be made to point at this computer.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=_LARGEST_UPLOAD)

    @app.before_request
    def refuse_other_sites() -> None:
        site = request.headers.get("Sec-Fetch-Site", "none")
        if request.path != "/" and site not in ("same-origin", "none"):
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(UserError)
    def explain(error: UserError) -> tuple[Response, int]:
        return jsonify(error=str(error)), 400

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[Response, int]:
        if isinstance(error, RequestEntityTooLarge):
            error.description = f"the studio takes files of up to {_LARGEST_UPLOAD // 10**6} MB."
        return jsonify(error=error.description), error.code or 500

    return app


def _attachment(content: bytes, name: str) -> Response:
    return send_file(io.BytesIO(content), as_attachment=True, download_name=name)


def make_app(source: Source, library: Library) -> Flask:
    app = _guarded_app()

    def workshop() -> Workshop:
        if not (save := source.find(request.args.get("model"))):
            abort(409, "that save of the model is no longer here.")
        return save[1]

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/model")
    def describe_model() -> dict[str, Any]:
        """The save that the query names, or else the latest."""
        if not (save := source.find(request.args.get("model")) or source.latest()):
            return {"name": source.name}
        stamp, shop = save
        seed = str(shop.first_seed)
        return {
            "name": source.name,
            "stamp": stamp,
            "has_texture": shop.model.can(Ability.TEXTURE),
            "wall_size": WALL_SIZE,
            "phases": inversion.PHASES,
            "start": {"model": shop.version, "shape": seed, "texture": seed}
            | {"azimuth": Look.azimuth, "elevation": Look.elevation}
            | {"triangles": TRIANGLES, "texture_size": TEXTURE_SIZE},
        }

    @app.get("/api/run")
    def describe_run() -> Response:
        return jsonify(source.status())

    @app.get("/api/samples.png")
    def samples() -> Response:
        return send_file((source.samples() or abort(404)).absolute())

    @app.get("/api/picture.png")
    def picture() -> Response:
        shop, look = workshop(), read(Look, request.args)
        image = to_image(shop.picture(read(Design, request.args), look))
        image.save(file := io.BytesIO(), "PNG", compress_level=1)
        response = Response(file.getvalue(), mimetype="image/png")
        trained = is_trained_view(shop.model, np.array([[look.azimuth, look.elevation]]))[0]
        response.headers["Trained-View"] = str(int(trained))
        return response

    @app.get("/api/variations")
    def list_variations() -> list[str]:
        return variations(workshop(), read(Design, request.args), read(Wall, request.args))

    @app.get("/api/object.glb")
    def asset() -> Response:
        design = read(Design, request.args)
        response = _attachment(workshop().glb(design, read(Budget, request.args)), "object.glb")
        # An uploaded mesh keeps its own axes, so the page must turn it upright.
        axes = (design.up, design.front) if Code.parse(design.shape).is_mesh else ("+y", "+z")
        response.headers["Upright"] = str(rotation_to_world(*axes).T.ravel().tolist())
        return response

    @app.get("/api/codes.npz")
    def codes() -> Response:
        content = workshop().codes(read(Design, request.args), read(Look, request.args))
        return _attachment(content, "codes.npz")

    @app.post("/api/photos")
    def add_photo() -> dict[str, str]:
        photo, mask = request.files["photo"], request.files.get("mask")
        return {"key": library.add_photo(photo, mask, workshop().model.xray)}

    @app.post("/api/meshes")
    def add_mesh() -> dict[str, str]:
        return {"key": library.add_mesh(request.files["mesh"])}

    @app.get("/api/uploads/<key>")
    def describe_upload(key: str) -> dict[str, Any]:
        return {"name": library.name(key), "phase": workshop().phases.get(key)}

    @app.get("/api/uploads/<key>/<any(photo, mask):part>.png")
    def uploaded_picture(key: str, part: str) -> Response:
        path = library.item(key) / f"{part}.png"
        return send_file(path.absolute()) if path.exists() else abort(404)

    @app.post("/api/uploads/<key>/fit")
    def fit(key: str) -> dict[str, Any]:
        if not Code.parse(key).is_photo:
            abort(404)
        found = workshop().fit(key)
        is_doubtful = "score" in found and found["score"][0] < inversion.LEAST_SCORE
        return {"view": found["view"][0].tolist(), "is_doubtful": bool(is_doubtful)}

    return app
