"""`knntools audit`."""

from argparse import Namespace

from .._audit import audit_as
from .._audit.findings import as_columns
from .._audit.target import are_amounts
from .._utils.checks import check_integer
from ..io._data import Data
from ..io._model_file import to_json
from ..plot._page import is_page
from . import _outputs
from ._inputs import label_name, read_input, row_facts, row_ids


def audit(options: Namespace) -> None:
    check_integer("--seed", options.seed, 0)
    _outputs.check_outputs(options)
    if options.output and options.output.suffix.lower() in (".png", ".pdf", ".svg"):
        raise ValueError(
            f"An audit is a page or a table, so {options.output} must be .html or .csv."
        )
    data, task = read_input(options), options.task
    ids, groups = row_ids(data, options.id), row_facts(data, options).get("groups")
    y = data.y
    if y is not None and task != "classification":
        y = data.targets() if task or _are_amounts(data) else y
    found = audit_as(task, data, y, groups, options.seed, options.shape)

    names = ids.all() if ids else None
    summary = "\n".join(found._summary(names))
    counts = {f"{kind}s": len(findings.rows) for kind, findings in found._findings.items()}
    report = {"rows": data.n_rows} | counts
    wants_page = options.output and is_page(options.output)
    if options.output or options.json:
        _outputs.say(summary)
    else:
        print(summary)
    if wants_page:
        found._page(None, ids, label_name(data)).save(options.output)
        _outputs.say(f"Saved {options.output}, which contains the data.")
        if options.json:
            print(to_json(report))
    elif options.output or options.json:
        _outputs.write_results(options, as_columns(found._findings, names), report)


def _are_amounts(data: Data) -> bool:
    try:
        return are_amounts(data.targets()[data.labelled])
    except ValueError:  # some are words
        return False
