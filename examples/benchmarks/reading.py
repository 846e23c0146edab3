"""`read_table` beside `numpy.loadtxt`, on CSV files of 100 MB. Run it on an idle machine."""

import tempfile
from pathlib import Path

import numpy as np

from knntools import read_table

from timing import in_new_process, race, report_limit, report_speed, run


def csv() -> None:
    rng = np.random.default_rng(0)
    for name, number_format in (("short", "%.4f"), ("long", "%.18e")):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            with open(path, "w") as file:
                print(*(f"x{i}" for i in range(20)), "y", sep=",", file=file)
                while file.tell() < 1e8:
                    label = rng.choice(["cat", "dog", "bird"])
                    np.savetxt(file, rng.normal(size=(1000, 20)), number_format, ",", f",{label}\n")
            ours, theirs = race(
                lambda path=path: read_table(path, "y"),
                lambda path=path: np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(20)),
                rounds=3,
            )
            start = "from knntools import read_table"
            _, idle = in_new_process(start)
            (size,), peak = in_new_process(f"{start}; print(read_table('{path}', 'y').X.nbytes)")
        report_speed(f"100 MB CSV, {name} numbers", ours, "`loadtxt`", theirs, 0.5)
        report_limit(f"100 MB CSV, {name} numbers: memory", (peak - idle) * 1e9 / size, 3, "arrays")


if __name__ == "__main__":
    run([csv])
