"""A page in the browser for trying a model: python -m von_tf.studio."""
