"""VON's texture losses: equations 2 to 7, and the mask loss."""

import tensorflow as tf

from von_tf.config import VonLosses
from von_tf.losses.adversarial import least_squares
from von_tf.losses.distances import kl_from_standard_normal, l1
from von_tf.methods.base import built
from von_tf.models.von import Von, translator
from von_tf.networks.patch import PatchDiscriminator
from von_tf.render.framing import Sketch
from von_tf.training.method import Losses
from von_tf.training.noise import Noise

import os

X = lambda n, d: float(os.environ.get(n, d))
# The paper's weights are for pictures in [-1, 1]; ours are in [0, 1].
_RANGE = 2.0
_FEATURE_MATCHING = X("FM", 2.0)


class TextureCycles:
    """Unpaired translation between sketches and photos, around both cycles."""

    def __init__(self, model: Von, weights: VonLosses) -> None:
        config, self._model, self._weights = model.config, model, weights
        self._paper = config.recipe == "paper"
        size, width = config.image_size, config.image_width
        # Depth is smooth, and nobody looks at its estimate: the fast recipe spends less on it.
        depth_width = width if self._paper else width // 2
        self.depth_estimator = built(translator(config, 1, 0, depth_width), size, size, 3)
        self.image_discriminator = built(PatchDiscriminator(width, self._paper), size, size, 3)
        self.sketch_discriminator = built(
            PatchDiscriminator(width if self._paper else width // 4, self._paper), size, size, 2
        )

    def losses(self, sketch: Sketch, photo_rgba: tf.Tensor, noise: Noise) -> Losses:
        model, weights, code_size = self._model, self._weights, self._model.config.texture_code
        photo, mask = photo_rgba[..., :3], photo_rgba[..., 3:]

        # Sketch -> image -> sketch and code.
        z_texture = noise.normal(code_size)
        image = model.paint(sketch.relief, sketch.silhouette, z_texture)
        # The sketch is this cycle's target: a shape must not move to become easier to recover.
        relief, silhouette = tf.stop_gradient(sketch.relief), tf.stop_gradient(sketch.silhouette)
        seen = image if self._paper else tf.stop_gradient(image)
        hide = (lambda x, m: tf.tile(1 - m, [1, 1, 1, 3])) if X("EM", 0) else (lambda x, m: x)
        recovered_relief = self.depth_estimator(hide(seen, silhouette)) * silhouette

        # Photo -> sketch and code -> photo.
        raw_depth = self.depth_estimator(hide(photo, mask))
        photo_relief = raw_depth * mask
        mean, log_variance = tf.split(model.texture_encoder(photo), 2, 1)
        log_variance = tf.minimum(log_variance, 10.0)
        photo_code = mean + tf.exp(log_variance / 2) * noise.normal(code_size)
        # Given the chance, the estimator hides the photo in its depth, and the code goes unused.
        given_relief = photo_relief if self._paper else tf.stop_gradient(photo_relief)
        repainted = model.paint(given_relief, mask, photo_code)

        photo_scores, photo_features = self.image_discriminator(photo)
        image_scores, _ = self.image_discriminator(image)
        true_sketch_scores, _ = self.sketch_discriminator(tf.concat([relief, silhouette], -1))
        photo_sketch_scores, _ = self.sketch_discriminator(tf.concat([photo_relief, mask], -1))
        generator = {
            "image_adversarial": X("IA", 1.0) * least_squares(image_scores, 1.0),
            "sketch_adversarial": X("SA", 1.0) * least_squares(photo_sketch_scores, 1.0),
            "image_cycle": weights.image_cycle * _RANGE * l1(repainted, photo),
            "sketch_cycle": weights.sketch_cycle * _RANGE * l1(recovered_relief, relief),
            "code_cycle": weights.code_cycle * l1(model.encode_texture(image), z_texture),
            "kl": weights.kl * kl_from_standard_normal(mean, log_variance),
            "mask": weights.mask * _RANGE * l1(raw_depth, mask),
        }
        discriminator = {
            "image_real": least_squares(photo_scores, 1.0),
            "image_fake": least_squares(image_scores, 0.0),
            "sketch_real": least_squares(true_sketch_scores, 1.0),
            "sketch_fake": least_squares(photo_sketch_scores, 0.0),
        }
        if not X("IA", 1):
            del generator["image_adversarial"], discriminator["image_fake"], generator["code_cycle"]
        if not self._paper:
            # A repainted photo has the photo's own outline, so it can only be told by its texture.
            scores, features = self.image_discriminator(repainted)
            pairs = zip(features, photo_features, strict=True)
            mismatch = tf.add_n([l1(made, tf.stop_gradient(true)) for made, true in pairs])
            generator["repaint_adversarial"] = X("RA", 1.0) * least_squares(scores, 1.0)
            generator["feature_matching"] = _FEATURE_MATCHING * mismatch
            discriminator["repaint_fake"] = least_squares(scores, 0.0) / 2
            discriminator["repaint_fake"] *= 2
        return Losses(generator, discriminator)
