"""The sizes of the ensemble and of its training. A fitted model shows them in `settings_`."""

from typing import Any, NamedTuple

from ..._prepare import Prepared
from ..._utils.arrays import are_classes
from ..._utils.checks import check_memory

MOST_HELD_OUT = 1500  # about the most rows in a fold, and the most that they are scored against
MOST_FEATURE_CELLS = (
    2**28
)  # a gigabyte. A larger table trains on a sample, but all its rows answer.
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
    scorers: tuple[str, ...]  # those that are tried


def choose_settings(parameters: dict[str, Any], data: Prepared) -> tuple[Sizes, Schedule]:
    def given_or(name: str, auto: int) -> int:
        return auto if parameters[name] == "auto" else int(parameters[name])

    n_rows, n_columns = len(data.train), data.X.shape[1]
    n_classes = int(data.targets.max()) + 1 if are_classes(data.targets) else 0
    is_small, is_large = n_rows < SMALL, n_rows >= 8000
    # Each encoder costs a search of all the rows, in every prediction.
    count = given_or("n_estimators", 4 if is_small or is_large else COUNT)
    one_in = min(max(count * n_rows // _ENOUGH_HELD_OUT, 5), 12)
    sizes = Sizes(
        n_components=given_or("n_components", WIDTH),
        n_estimators=count,
        n_hidden=128 if is_large else 32 if is_small else HIDDEN,
        n_ramps=16 if is_large else 4 if is_small else RAMPS,
        n_steps=STEPS if n_columns <= 1000 else 0,  # among thousands, many would get a step by luck
        whitened_size=WHITE,
        held_out_one_in=max(one_in, count, n_rows // MOST_HELD_OUT),  # the folds do not overlap
    )
    max_iter = given_or("max_iter", min(max(n_rows // 150, ITERS), 200))
    scorers = ("linear",) if is_small else ("linear", "trees")
    return sizes, Schedule(
        max_iter=max_iter,
        steps_per_iter=8 if is_small else 20,
        batch_size=512 if is_large else 128 if is_small else BATCH,
        dropout=DROP if n_classes else DROPR,
        scorers=scorers if max_iter and n_classes <= _MOST_SCORED_CLASSES else (),
    )


WIDTH, COUNT, HIDDEN, RAMPS, STEPS, ITERS, BATCH, DROP, DROPR, SMALL, WHITE = (
    16,
    6,
    64,
    8,
    4,
    20,
    256,
    0.3,
    0,
    256,
    0.8,
)


def check_room(sizes: Sizes, n_rows: int, n_features: int) -> None:
    count, width = sizes.n_estimators, sizes.n_components
    check_memory(
        32 * count * (2 * n_features * (sizes.n_hidden + width) + n_rows * width)
        + 8 * (count * width) ** 2,
        f"An ensemble of {count:,} encoders to {width:,} components",
        "Lower n_components or n_estimators.",
    )
