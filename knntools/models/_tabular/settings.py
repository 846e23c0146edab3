"""The sizes of the ensemble and of its training. A fitted model shows them in `settings_`."""

from dataclasses import dataclass
from typing import Any

from ..._utils.checks import check_memory

MOST_HELD_OUT = 1500  # about the most rows in a fold, and the most that they are scored against


@dataclass(frozen=True)
class TabularSettings:
    n_rows: int  # to train on, without needless repeats. It decides most of the rest.
    n_components: int
    n_estimators: int
    max_iter: int  # for each member
    n_hidden: int
    batch_size: int
    dropout: float  # the share of the hidden units
    held_out_one_in: int  # of the rows, by each member


def choose_settings(parameters: dict[str, Any], n_rows: int, classifies: bool) -> TabularSettings:
    def given_or(name: str, auto: int) -> int:
        return auto if parameters[name] == "auto" else int(parameters[name])

    # Each member costs a search of all the rows, in every prediction.
    n_estimators = given_or("n_estimators", min(max(75_000 // n_rows, 3), 8))
    is_large = n_rows >= 8000
    return TabularSettings(
        n_rows=n_rows,
        # Numbers gain nothing from wider codes, and their weights would take longer to tilt.
        n_components=given_or("n_components", 32 if classifies else 16),
        n_estimators=n_estimators,
        max_iter=given_or("max_iter", min(max(n_rows // 100, 25), 200)),
        n_hidden=256 if is_large else 128,
        batch_size=512 if is_large else 256,
        dropout=0.125 if classifies else 0,
        # The members' folds do not overlap, and none has over a fifth of the rows.
        held_out_one_in=max(n_estimators, 5, n_rows // MOST_HELD_OUT),
    )


def check_room(settings: TabularSettings, n_rows: int, n_features: int) -> None:
    count, width = settings.n_estimators, settings.n_components
    check_memory(
        32 * count * (2 * n_features * (settings.n_hidden + width) + n_rows * width)
        + 8 * (count * width) ** 2,
        f"An ensemble of {count:,} encoders to {width:,} components",
        "Lower n_components or n_estimators.",
    )
