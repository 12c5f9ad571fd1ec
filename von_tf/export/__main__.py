"""Exports a trained model for TF Serving and ONNX Runtime, and checks it against the original.

python -m von_tf.export --model=RUN --out=DIR

savedmodel     DIR/savedmodel/1, then 2 and so on: standard ops only
onnx           DIR/onnx/SIGNATURE.onnx
savedmodel_op  DIR/savedmodel_op/1: with the compiled ray march, for Python only
"""

from absl import flags

from von_tf import cli
from von_tf.errors import UserError
from von_tf.export import FORMATS

flags.DEFINE_string("model", None, cli.MODEL_HELP)
flags.DEFINE_string("out", None, "The folder to write to.")
flags.DEFINE_list("format", "savedmodel,onnx", f"Any of {', '.join(FORMATS)}.")


def main() -> None:
    run, out, formats = cli.required_path("model"), cli.required_path("out"), flags.FLAGS.format
    if not formats or not set(formats) <= set(FORMATS):
        raise UserError(f"--format takes any of {', '.join(FORMATS)}, not {','.join(formats)!r}.")
    cli.import_tensorflow()
    from von_tf.export.pipeline import export
    from von_tf.models.store import load

    for folder, difference in export(load(run), out, formats).items():
        print(f"Wrote {folder}: it differs from the model by at most {difference:.0e}.")


if __name__ == "__main__":
    cli.run(main, __doc__)
