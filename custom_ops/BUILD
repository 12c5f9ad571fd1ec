load("@cuda//:flags.bzl", "CUDA_LINK_FLAGS", "NVCC_COMMAND")

HEADERS = glob(["*.h"])

COPTS = [
    "-std=c++17",
    "-O3",
    "-fvisibility=hidden",
    "-ffp-contract=fast",
]

config_setting(
    name = "with_cuda",
    define_values = {"cuda": "true"},
)

cc_library(
    name = "cpu_avx2",
    srcs = ["cpu_avx2.cc"] + HEADERS,
    copts = COPTS + [
        "-mavx2",
        "-mfma",
    ],
)

cc_library(
    name = "cpu_avx512",
    srcs = ["cpu_avx512.cc"] + HEADERS,
    copts = COPTS + [
        "-mavx512f",
        "-mavx512dq",
        "-mavx512vl",
        "-mfma",
        "-Wno-maybe-uninitialized",  # GCC 12 warns of its own intrinsics.
        "-Wno-uninitialized",
    ],
)

cc_library(
    name = "cpu",
    srcs = [
        "cpu_entry.cc",
        "cpu_launcher.cc",
        "cpu_portable.cc",
        "cpu_weave.cc",
    ],
    hdrs = HEADERS,
    copts = COPTS,
    linkopts = ["-pthread"],
    deps = select({
        "@platforms//cpu:x86_64": [
            ":cpu_avx2",
            ":cpu_avx512",
        ],
        "//conditions:default": [],
    }),
    alwayslink = True,
)

genrule(
    name = "cuda_object",
    srcs = ["cuda_launcher.cu"] + HEADERS,
    outs = ["cuda_launcher.pic.o"],
    cmd = " ".join(NVCC_COMMAND) + " -c $(location cuda_launcher.cu) -o $@",
    tags = ["manual"],
)

cc_library(
    name = "cuda",
    srcs = [":cuda_object"],
    defines = ["VON_WITH_CUDA"],
    linkopts = CUDA_LINK_FLAGS,
    tags = ["manual"],
    alwayslink = True,
)

cc_binary(
    name = "ray_march.so",
    srcs = ["tf_binding.cc"],
    copts = COPTS + ["-O1"],
    linkshared = True,
    # CUDA's runtime must be linked before TensorFlow, which exports one of its own.
    deps = select({
        ":with_cuda": [":cuda"],
        "//conditions:default": [],
    }) + [
        ":cpu",
        "@tensorflow//:framework",
    ],
)
