"""How each data set's files are laid out. bundled/downloads.csv says where they come from."""

import csv
import gzip
import io
from collections.abc import Callable
from importlib import resources

import numpy as np

from .._utils.arrays import Array
from ._download import RemoteFile, fetch

Contents = tuple[Array, Array, list[str]]  # X, y and the names of the columns

_BUNDLED = resources.files("knntools.datasets") / "bundled"
FILES = {
    row["path"]: RemoteFile(row["path"], row["sha256"], int(row["size"]), row["urls"].split())
    for row in csv.DictReader((_BUNDLED / "downloads.csv").read_text().splitlines())
}


def _pixels(side: int) -> list[str]:
    return [f"pixel_{row}_{column}" for row in range(side) for column in range(side)]


def _bundled(name: str) -> Contents:
    """A CSV file with a header, and the class number in its last column."""
    header, *lines = (_BUNDLED / f"{name}.csv").read_text().splitlines()
    table = np.loadtxt(lines, delimiter=",")
    return table[:, :-1].copy(), table[:, -1].astype(np.int64), header.split(",")[:-1]


def _usps() -> Contents:
    from scipy.io import loadmat

    # The file's axes are (pixel, example, class). Its pixels run down the columns of the image,
    # and its classes are the digits 1, ..., 9, 0.
    data = loadmat(io.BytesIO(fetch(FILES["usps/usps_all.mat"])))["data"]
    images = np.roll(data, 1, axis=2).T.reshape(-1, 16, 16).transpose(0, 2, 1)
    X = images.reshape(-1, 256).astype(np.float32) / 255
    return X, np.repeat(np.arange(10), 1100), _pixels(16)


def _mnist() -> Contents:
    def read(kind: str, header_bytes: int) -> Array:
        parts = (fetch(FILES[f"mnist/{part}-{kind}-ubyte.gz"]) for part in ("train", "t10k"))
        return np.concatenate(
            [np.frombuffer(gzip.decompress(part), np.uint8, offset=header_bytes) for part in parts]
        )

    X = read("images-idx3", 16).reshape(-1, 784).astype(np.float32)
    X /= 255
    return X, read("labels-idx1", 8).astype(np.int64), _pixels(28)


def _uci(name: str, label_column: int, names: list[str]) -> Contents:
    table = np.loadtxt(fetch(FILES[f"uci/{name}.data"]).decode().split(), str, delimiter=",")
    X = np.delete(table, label_column, axis=1).astype(np.float64)
    return X, table[:, label_column].astype("U1"), names


def _ionosphere() -> Contents:
    names = [f"pulse_{pulse}_{part}" for pulse in range(1, 18) for part in ("real", "imaginary")]
    return _uci("ionosphere", -1, names)


def _balance() -> Contents:
    names = ["left_weight", "left_distance", "right_weight", "right_distance"]
    return _uci("balance-scale", 0, names)


def _letter() -> Contents:
    names = "x-box y-box width high onpix x-bar y-bar x2bar y2bar xybar x2ybr xy2br "
    names += "x-ege xegvy y-ege yegvx"
    return _uci("letter-recognition", 0, names.split())


def _banking77() -> Contents:
    files = (fetch(FILES[f"banking77/{part}.csv"]).decode() for part in ("train", "test"))
    rows = [row for text in files for row in csv.DictReader(io.StringIO(text, newline=""))]
    texts = np.array([row["text"] for row in rows], dtype=object)
    return texts, np.array([row["category"] for row in rows]), ["text"]


READERS: dict[str, Callable[[], Contents]] = {
    "digits": lambda: _bundled("digits"),
    "wine": lambda: _bundled("wine"),
    "iris": lambda: _bundled("iris"),
    "usps": _usps,
    "mnist": _mnist,
    "ionosphere": _ionosphere,
    "balance": _balance,
    "letter": _letter,
    "banking77": _banking77,
}
