"""`knntools match`."""

from argparse import Namespace
from typing import Any

import numpy as np

from .._load import load
from .._utils.arrays import Array, by_first_appearance
from .._utils.checks import check_integer, check_share, listed
from ..io._data import Data
from ..io._matching import unique_names
from ..models import PairNCA
from ..neighbors._linking import linked_groups
from . import _outputs
from ._two_lists import RecordList, joined, read_lists, read_pairs


def match(options: Namespace) -> None:
    check_integer("-k", options.k, 1)
    check_integer("--seed", options.seed, 0)
    check_share("--threshold", options.threshold)
    if options.model and options.pairs:
        raise ValueError("--model is already trained, so it takes no --pairs. Give one of them.")
    _outputs.check_outputs(options)
    lists = read_lists(options)
    data, (left, *others) = joined(lists, options.on), lists

    if options.model:
        model = _saved_model(options, data)
    else:
        pairs = read_pairs(options.pairs, lists) if options.pairs else None
        model = PairNCA(random_state=options.seed).fit(data, pairs)
    if options.save:
        model.save(options.save)

    if others:
        sides = np.split(np.arange(data.n_rows), [len(left.ids)])
        chances, found = model.match(*map(data.take, sides), k=options.k)
        results = [("left", left.ids.repeat(options.k)), ("right", others[0].ids[found.ravel()])]
        count = int(np.sum(chances[:, 0] >= options.threshold))
        _outputs.say(f"{count:,} of {len(found):,} records have a likely match.")
        results, report = [*results, ("probability", chances.ravel().round(4))], {"matched": count}
    else:
        results, report = _duplicates(model, data, left, options)
    _outputs.write_results(options, results, {"rows": len(left.ids)} | report)


def _saved_model(options: Namespace, data: Data) -> Any:
    if not isinstance(model := load(options.model), PairNCA) or model.columns_ is None:
        raise ValueError(f"{options.model} does not hold a PairNCA that was fitted to a table.")
    names = unique_names(data.sheet.names, data.sheet.width)
    if absent := [column.name for column in model.columns_.features if column.name not in names]:
        raise ValueError(f"The model compares {listed(absent)}, which {data.sheet.source} lacks.")
    return model


def _duplicates(
    model: Any, data: Data, own: RecordList, options: Namespace
) -> tuple[list[tuple[str, Array]], dict[str, int]]:
    """A group is the records that a chain of likely matches joins."""
    n, k = data.n_rows, options.k
    chances, found = model.match(data, k=max(k, min(10, n - 1)))
    rows, ranks = np.nonzero(chances >= options.threshold)
    groups = by_first_appearance(linked_groups(rows, found[rows, ranks], n))
    count = int(groups.max()) + 1
    _outputs.say(f"{n:,} records are {count:,} different things.")
    results = [("id", own.ids.repeat(k)), ("group", groups.repeat(k))]
    results += [("match", own.ids[found[:, :k].ravel()])]
    return [*results, ("probability", chances[:, :k].ravel().round(4))], {"groups": count}
