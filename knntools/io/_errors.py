"""An error whose advice depends on who reads it."""


class NeedsOption(ValueError):
    """The table can be corrected, or an option can say how to read it. An estimator has none."""

    def __init__(self, problem: str, option: str = "") -> None:
        super().__init__(f"{problem}, or {option}." if option else problem)
        self.without_option = f"{problem}."
