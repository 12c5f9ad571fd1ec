"""The flags of von_tf.train, for the benchmarks that take them."""

from von_tf import cli, process, train
from von_tf.runs.request import Request, over_flagfile, read_request


def planned(arguments: cli.Arguments, **fixed: object) -> tuple[Request, object]:
    """The request and its plan. Flags that are the benchmark's own are left out."""
    given = over_flagfile(arguments.from_files, arguments.typed) | fixed
    request = read_request({name: value for name, value in given.items() if name in train.FIELDS})
    process.import_tensorflow()
    from von_tf.runs.plan import ensure_data, make_plan

    request.run.run_dir.mkdir(parents=True, exist_ok=True)
    ensure_data(request)
    return request, make_plan(request)
