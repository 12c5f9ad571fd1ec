"""Builds the ray-marching op. Without a working compiler, von_tf installs without it."""

import runpy
import sys
from pathlib import Path

from setuptools import Extension, find_namespace_packages, setup
from setuptools.command.build_ext import build_ext

toolchain = runpy.run_path(str(Path(__file__).parent / "custom_ops" / "toolchain.py"))


class BuildOp(build_ext):
    """Builds a TensorFlow op library, which is no Python extension module."""

    def get_ext_filename(self, fullname: str) -> str:
        return fullname.replace(".", "/") + ".so"

    def run(self) -> None:
        # The base class would configure Python's own compiler, which the op does not use.
        [extension] = self.extensions
        library = Path(self.get_ext_fullpath(extension.name))
        nvcc = toolchain["find_nvcc"]()
        for compiler in [nvcc, None] if nvcc else [None]:
            try:
                toolchain["build"](library, tensorflow=True, nvcc=compiler)
            except toolchain["BuildError"] as error:
                reason = error
            else:
                if compiler != nvcc:
                    print(f"von_tf: the op is built for the CPU only. {reason}", file=sys.stderr)
                return
        print(
            f"von_tf: the op is not built, so its reference implementation will run. {reason}",
            file=sys.stderr,
        )


setup(
    packages=[
        *find_namespace_packages(include=["von_tf", "von_tf.*"], exclude=["*__pycache__"]),
        "von_tf.presets",
    ],
    package_dir={"von_tf.presets": "configs"},
    package_data={"": ["*.flags", "*.html", "*.css", "*.js", "*.json", "*.npz", "py.typed"]},
    ext_modules=[Extension("von_tf.ops.ray_march", sources=[], optional=True)],
    cmdclass={"build_ext": BuildOp},
)
