"""VON's texture losses: equations 2 to 7, and the mask loss."""

import tensorflow as tf

from von_tf.config import VonLosses
from von_tf.losses.adversarial import least_squares
from von_tf.losses.distances import kl_from_standard_normal, l1
from von_tf.methods.base import built
from von_tf.models.von import Von, translator
from von_tf.networks.patch import PatchDiscriminator
from von_tf.render.framing import Sketch
from von_tf.training.method import Losses, Terms
from von_tf.training.noise import Noise

# The paper's weights are for pictures in [-1, 1]; ours are in [0, 1].
_RANGE = 2.0
# The fast recipe's own weights.
_FEATURE_MATCHING, _REPAINT_ADVERSARIAL = 2.0, 0.7
_SKETCH_ADVERSARIAL, _JOINT_ADVERSARIAL = 0.3, 0.05


class TextureCycles:
    """Unpaired translation between sketches and photos, around both cycles.

    The paper judges painted sketches against photos. But a voxel outline gives a sketch away, and
    in a short run the generator only learns to scribble over it. So the fast recipe judges
    repainted photos, which differ from photos in texture alone. And it estimates depth from the
    outline alone: an estimator that sees the photo smuggles it through in faint patterns, which the
    generator comes to rely on, and which no true sketch has.
    """

    def __init__(self, model: Von, weights: VonLosses) -> None:
        config, self._model, self._weights = model.config, model, weights
        self._paper = paper = config.recipe == "paper"
        size, width = config.image_size, config.image_width
        # Depth is smooth, and nobody looks at its estimate: the fast recipe spends less on it.
        estimator = translator(config, 1, 0, width if paper else width // 2)
        self.depth_estimator = built(estimator, size, size, 3 if paper else 1)
        self.image_discriminator = built(PatchDiscriminator(width, paper), size, size, 3)
        judge = PatchDiscriminator(width if paper else width // 4, paper)
        self.sketch_discriminator = built(judge, size, size, 2)

    def losses(self, sketch: Sketch, photo_rgba: tf.Tensor, noise: Noise, joint: bool) -> Losses:
        """`joint` says that the sketch is of a generated shape, which is learning too."""
        model, weights, code_size = self._model, self._weights, self._model.config.texture_code
        photo, mask = photo_rgba[..., :3], photo_rgba[..., 3:]
        handed_on = tf.identity if self._paper else tf.stop_gradient

        # Sketch -> image -> sketch and code.
        z_texture = noise.normal(code_size)
        image = model.paint(sketch.relief, sketch.silhouette, z_texture)
        # The sketch is this cycle's target, and a target stays still.
        relief, silhouette = tf.stop_gradient(sketch.relief), tf.stop_gradient(sketch.silhouette)
        recovered_relief = self.depth_estimator(image if self._paper else silhouette) * silhouette

        # Photo -> sketch and code -> photo.
        raw_depth = self.depth_estimator(photo if self._paper else mask)
        mean, log_variance = tf.split(model.texture_encoder(photo), 2, 1)
        log_variance = tf.minimum(log_variance, 10.0)
        photo_code = mean + tf.exp(log_variance / 2) * noise.normal(code_size)
        repainted = model.paint(handed_on(raw_depth * mask), mask, photo_code, lit=False)

        true_scores, _ = self.sketch_discriminator(tf.concat([relief, silhouette], -1))
        estimated_scores, _ = self.sketch_discriminator(tf.concat([raw_depth * mask, mask], -1))
        sketch_weight = 1.0 if self._paper else _SKETCH_ADVERSARIAL
        generator, image_judged = self._judge_images(photo, image, repainted, joint)
        generator |= {
            "sketch_adversarial": sketch_weight * least_squares(estimated_scores, 1.0),
            "image_cycle": weights.image_cycle * _RANGE * l1(repainted, photo),
            "sketch_cycle": weights.sketch_cycle * _RANGE * l1(recovered_relief, relief),
            "kl": weights.kl * kl_from_standard_normal(mean, log_variance),
            "mask": weights.mask * _RANGE * l1(raw_depth, mask),
        }
        if weights.code_cycle:
            generator["code_cycle"] = weights.code_cycle * l1(
                model.encode_texture(image), z_texture
            )
        sketch_judged = least_squares(true_scores, 1.0) + least_squares(estimated_scores, 0.0)
        return Losses(
            generator, {"image_discriminator": image_judged, "sketch_discriminator": sketch_judged}
        )

    def _judge_images(
        self, photo: tf.Tensor, image: tf.Tensor, repainted: tf.Tensor, joint: bool
    ) -> tuple[Terms, tf.Tensor]:
        """Equation 2: the generators' terms, and the discriminator's loss."""
        real_scores, real_features = self.image_discriminator(photo)
        scores, features = self.image_discriminator(image if self._paper else repainted)
        judged = least_squares(real_scores, 1.0) + least_squares(scores, 0.0)
        if self._paper:
            return {"image_adversarial": least_squares(scores, 1.0)}, judged
        mismatches = map(l1, features, map(tf.stop_gradient, real_features))
        terms = {
            "repaint_adversarial": _REPAINT_ADVERSARIAL * least_squares(scores, 1.0),
            "feature_matching": _FEATURE_MATCHING * tf.add_n(list(mismatches)),
        }
        if joint:
            image_scores, _ = self.image_discriminator(image)
            terms["image_adversarial"] = _JOINT_ADVERSARIAL * least_squares(image_scores, 1.0)
        return terms, judged
