"""SavedModel and ONNX exports of a trained model. See docs/deployment.md."""

FORMATS = ("savedmodel", "onnx", "savedmodel_op")
