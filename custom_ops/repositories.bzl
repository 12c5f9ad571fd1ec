"""Repositories for what is already installed. toolchain.py finds it, for setup.py and for Bazel."""

def _ask_toolchain(context, expression):
    python = context.getenv("PYTHON_BIN_PATH", "python3")
    script = "import json, runpy, sys; print(json.dumps(eval(sys.argv[2], runpy.run_path(sys.argv[1]))))"
    toolchain = context.path(Label("//custom_ops:toolchain.py"))
    context.watch(toolchain)
    result = context.execute([python, "-c", script, toolchain, expression])
    if result.return_code:
        fail("PYTHON_BIN_PATH must name a Python that has TensorFlow:\n" + result.stderr)
    return json.decode(result.stdout)

def _with_prefix(flags, prefix):
    return [flag[len(prefix):] for flag in flags if flag.startswith(prefix)]

def _installed_tensorflow(context):
    compiling, linking = _ask_toolchain(context, "tensorflow_flags()")
    context.symlink(_with_prefix(compiling, "-isystem")[0], "include")
    context.file("BUILD", """
cc_library(
    name = "framework",
    hdrs = glob(["include/**"]),
    includes = ["include"],
    defines = {},
    linkopts = {},
    visibility = ["//visibility:public"],
)
""".format(_with_prefix(compiling, "-D"), linking))

def _installed_cuda(context):
    context.getenv("NVCC")
    context.getenv("CUDA_HOME")
    command, linking = _ask_toolchain(context, "cuda_commands(find_nvcc()) if find_nvcc() else [['false'], []]")
    context.file("BUILD")
    context.file("flags.bzl", "NVCC_COMMAND = {}\nCUDA_LINK_FLAGS = {}\n".format(command, linking))

def _forwarding(rules):
    return "".join(["def {0}(**settings):\n    native.{0}(**settings)\n".format(r) for r in rules])

def _builtin_rules(context):
    for package in ["", "cc/", "python/"]:
        context.file(package + "BUILD")
    context.file("bzl_library.bzl", "def bzl_library(**settings):\n    pass\n")
    context.file("cc/defs.bzl", _forwarding(["cc_binary", "cc_library", "cc_toolchain", "cc_toolchain_suite"]))
    context.file("python/defs.bzl", _forwarding(["py_binary", "py_library", "py_test"]))

installed_tensorflow = repository_rule(_installed_tensorflow, local = True)
installed_cuda = repository_rule(_installed_cuda, local = True)
builtin_rules = repository_rule(_builtin_rules)
