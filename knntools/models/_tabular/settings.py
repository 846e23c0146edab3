"""The sizes of the ensemble and of its training. A fitted model shows them in `settings_`."""

from dataclasses import dataclass
from typing import Any

from ..._prepare import Prepared
from ..._utils.arrays import are_classes
from ..._utils.checks import check_memory

MOST_HELD_OUT = 1500  # about the most rows in a fold, and the most that they are scored against
MOST_FEATURE_CELLS = (
    2**28
)  # a gigabyte. A larger table trains on a sample, but all its rows answer.
_ENOUGH_HELD_OUT = 500  # rows, in all the folds
_MOST_SCORED_CLASSES = 64  # a scorer's codes have a column for each
# They fix the shape of the encoders' weights, so a checkpoint goes on with those it began with.
SIZES = "n_components", "n_estimators", "n_hidden", "n_ramps", "n_steps"


@dataclass(frozen=True)
class TabularSettings:
    n_rows: int  # to train on, without needless repeats. It decides most of the rest.
    n_components: int
    n_estimators: int  # encoders
    max_iter: int
    steps_per_iter: int
    n_hidden: int
    n_ramps: int  # the most for each column
    n_steps: int  # likewise
    batch_size: int
    dropout: float  # the share of the hidden units
    held_out_one_in: int  # of the rows, by each encoder
    scorers: tuple[str, ...]  # those that are tried


def choose_settings(
    parameters: dict[str, Any], data: Prepared, sizes: dict[str, int]
) -> TabularSettings:
    """`sizes` are those of a checkpoint, if there is one."""

    def given_or(name: str, auto: int) -> int:
        return auto if parameters[name] == "auto" else int(parameters[name])

    n_rows, n_columns = len(data.train), data.X.shape[1]
    n_classes = int(data.targets.max()) + 1 if are_classes(data.targets) else 0
    is_small, is_large = n_rows < SMALL, n_rows >= 8000
    sizes = {
        "n_components": given_or("n_components", WIDTH),
        # Each encoder costs a search of all the rows, in every prediction.
        "n_estimators": given_or("n_estimators", 4 if is_small or is_large else COUNT),
        "n_hidden": 128 if is_large else HIDDEN,
        "n_ramps": 16 if is_large else RAMPS,
        # Among thousands of columns, many would get a step by luck.
        "n_steps": STEPS if n_columns <= 1000 else 0,
    } | sizes
    count = sizes["n_estimators"]
    max_iter = given_or("max_iter", min(max(n_rows // 150, ITERS), 200))
    scorers = ("linear",) if is_small else ("linear", "trees")
    # A fold has from a fifth of the rows to a twelfth, and the folds do not overlap.
    one_in = min(max(count * n_rows // _ENOUGH_HELD_OUT, 5), 12)
    return TabularSettings(
        n_rows=n_rows,
        max_iter=max_iter,
        steps_per_iter=12 if is_small else 20,
        batch_size=512 if is_large else BATCH,
        dropout=DROP if n_classes else DROPR,
        held_out_one_in=max(one_in, count, n_rows // MOST_HELD_OUT),
        scorers=scorers if max_iter and n_classes <= _MOST_SCORED_CLASSES else (),
        **sizes,
    )


WIDTH, COUNT, HIDDEN, RAMPS, STEPS, ITERS, BATCH, DROP, DROPR, SMALL = (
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
)


def check_room(settings: TabularSettings, n_rows: int, n_features: int) -> None:
    count, width = settings.n_estimators, settings.n_components
    check_memory(
        32 * count * (2 * n_features * (settings.n_hidden + width) + n_rows * width)
        + 8 * (count * width) ** 2,
        f"An ensemble of {count:,} encoders to {width:,} components",
        "Lower n_components or n_estimators.",
    )
