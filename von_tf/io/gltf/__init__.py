"""Reading the surfaces of a glTF 2.0 scene.

trimesh 5.2 passes over instancing, normalised positions, fans, morph targets and skins in silence.
"""

from von_tf.io.gltf.scene import read_gltf

__all__ = ["read_gltf"]
