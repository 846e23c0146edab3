"""The sizes of the ensemble and of its training. A fitted model shows them in `settings_`."""

from typing import Any, NamedTuple

from ..._prepare import Prepared
from ..._utils.arrays import are_classes
from ..._utils.checks import check_memory

SMALL = 200  # rows
MOST_HELD_OUT = 1500  # about the most rows in a fold, and the most that they are scored against
_ENOUGH_HELD_OUT = 500  # rows, in all the folds
_MOST_SCORED_CLASSES = 64  # a scorer's codes have a column for each


class Sizes(NamedTuple):
    """They fix what the encoders' weights mean, so a checkpoint keeps those that it began with."""

    n_components: int
    n_estimators: int  # encoders
    n_hidden: int
    n_ramps: int  # the most for each column
    n_steps: int  # likewise
    whitened_size: float  # the spread of a whitened score
    held_out_one_in: int  # of the rows, by each encoder


class Schedule(NamedTuple):
    max_iter: int
    steps_per_iter: int
    batch_size: int
    dropout: float  # the share of the hidden units
    rate: float
    l2: float  # the penalty on the first layer
    scorers: tuple[str, ...]  # those that are tried


def choose_settings(parameters: dict[str, Any], data: Prepared) -> tuple[Sizes, Schedule]:
    def given_or(name: str, auto: int) -> int:
        return auto if parameters[name] == "auto" else int(parameters[name])

    n_rows, n_columns = len(data.train), data.X.shape[1]
    n_classes = int(data.targets.max()) + 1 if are_classes(data.targets) else 0
    is_small, is_large = n_rows <= SMALL, n_rows >= 8000
    # Each encoder costs a search of all the rows, in every prediction.
    count = given_or("n_estimators", 4 if is_small or is_large else 6)
    one_in = _within(5, count * n_rows // _ENOUGH_HELD_OUT, 12)
    # A class says less about a row than a number does, so classes need more restraint.
    n_ramps, n_steps, least_iter = (8, 4, 20) if n_classes else (24, 8, 40)
    rate, l2, dropout = (0.055, 0.012, 0.3) if n_classes else (0.04, 0.004, 0)
    sizes = Sizes(
        n_components=given_or("n_components", 16),
        n_estimators=count,
        n_hidden=32 if is_small else 128 if is_large else 64,
        n_ramps=4 if is_small else 24 if is_large else n_ramps,
        n_steps=n_steps if n_columns <= 1000 else 0,  # among thousands, many would get one by luck
        whitened_size=0.8,
        held_out_one_in=max(one_in, count, n_rows // MOST_HELD_OUT),  # the folds do not overlap
    )
    max_iter = given_or("max_iter", _within(least_iter, n_rows // 150, 200))
    # On a small table, compiling the trees would take far longer than all the rest.
    scorers = ("linear",) if is_small else ("linear", "trees")
    return sizes, Schedule(
        max_iter=max_iter,
        steps_per_iter=_within(8, n_rows // 40, 20),
        batch_size=512 if is_large else _within(128, n_rows // 3, 256),
        dropout=dropout,
        rate=rate,
        l2=l2,
        scorers=scorers if max_iter and n_classes <= _MOST_SCORED_CLASSES else (),
    )


def _within(least: int, value: int, most: int) -> int:
    return min(max(value, least), most)


def most_rows(n_features: int) -> int:
    """To train on: a gigabyte of features. Any other rows only answer."""
    return max(2**28 // n_features, 50_000)


def check_room(sizes: Sizes, n_rows: int, n_features: int) -> None:
    count, width = sizes.n_estimators, sizes.n_components
    check_memory(
        32 * count * (2 * n_features * (sizes.n_hidden + width) + n_rows * width)
        + 8 * (count * width) ** 2,
        f"An ensemble of {count:,} encoders to {width:,} components",
        "Lower n_components or n_estimators.",
    )
