workspace(name = "von_tf")

load("//custom_ops:repositories.bzl", "builtin_rules", "installed_cuda", "installed_tensorflow")

installed_tensorflow(name = "tensorflow")

installed_cuda(name = "cuda")

# Bazel would download these, though the build needs only its built-in rules.
builtin_rules(name = "rules_cc")

builtin_rules(name = "rules_python")

builtin_rules(name = "bazel_skylib")
