"""Opens a page, on this computer only, to turn, blend, retexture and download a model's objects.

python -m von_tf.studio --model=RUN
"""

import dataclasses
import importlib.util
import os
import tempfile
from pathlib import Path

from von_tf import cli
from von_tf.config import ModelChoice
from von_tf.errors import UserError
from von_tf.process import import_tensorflow
from von_tf.settings import fields_of, setting

_LARGEST_UPLOAD = "30mb"


@dataclasses.dataclass(frozen=True)
class _Address(ModelChoice):
    port: int | None = setting(None, "On 127.0.0.1. Default: the first free from 7860.", 1, 65535)


FIELDS = fields_of(_Address)


def main(arguments: cli.Arguments) -> None:
    run = cli.required(arguments.given, "model", FIELDS)
    if importlib.util.find_spec("gradio") is None:
        raise UserError('the studio needs Gradio: pip install ".[studio]" in the von_tf checkout.')
    import_tensorflow()
    from von_tf.models.base import Ability
    from von_tf.models.store import load

    model = load(run)
    model.require(Ability.OBJECTS, "the studio")
    with tempfile.TemporaryDirectory(prefix="von_tf-studio-") as scratch:
        # Settings meant for other Gradio apps could share this one, or widen what it serves.
        for name in [name for name in os.environ if name.startswith("GRADIO_")]:
            del os.environ[name]
        # Gradio serves all of its cache folder, which by default every app of this user shares.
        os.environ.update(GRADIO_TEMP_DIR=scratch, GRADIO_ANALYTICS_ENABLED="False")
        from von_tf.studio.page import THEME, build_page

        build_page(model, Path(scratch)).launch(
            server_name="127.0.0.1",
            server_port=arguments.given.get("port"),
            share=False,
            ssr_mode=False,
            max_file_size=_LARGEST_UPLOAD,
            theme=THEME,
            footer_links=[],
        )


if __name__ == "__main__":
    cli.run(main, __doc__, FIELDS)
