"""The framing that photos and sketches share, so that a discriminator cannot tell them by it."""

# The side of a framed picture, over the longer side of the object's tight box. The box is centred.
FRAME_SCALE = 1.06
