"""The commands and their options."""

import argparse
import re
from pathlib import Path
from typing import Any, NoReturn

from .._version import __version__

_METHODS = "knn", "knca", "lmnn", "dnet", "dnet-improved", "tabular"
_TASKS = "classification", "regression"
_FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def parser() -> argparse.ArgumentParser:
    about = "Learn the distance for k-nearest neighbours."
    # Without abbreviations, a new option can never break a script.
    root = _Parser(prog="knntools", description=about, allow_abbrev=False)
    root.add_argument("--version", action="version", version=f"knntools {__version__}")
    commands = root.add_subparsers(title="commands", dest="command", required=True)

    def command(
        name: str, module: str, about: str, *files: str, has_estimator: bool = True
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        sub.set_defaults(module=module)
        if "model" in files:
            sub.add_argument("model", metavar="MODEL", type=Path, help="a saved model")
        if "data" in files:
            sub.add_argument("data", metavar="DATA", help="a data file, or - for standard input")
            _add_reading(sub)
        if "data" in files and has_estimator:
            _add_estimator(sub, fits="model" not in files)
        if files:
            sub.add_argument("--json", action="store_true", help="print a report as JSON")
        return sub

    about = "learn to predict a column of a table, and save the model"
    fit = command("fit", "._fitting", about, "data")
    fit.add_argument(
        "--method", choices=_METHODS, help="(default: tabular, or dnet-improved for sparse rows)"
    )
    fit.add_argument("-o", "--output", **_FILE, required=True, help="the model")

    about = "answer for each row; score the answers if labels are there"
    predict = command("predict", "._applying", about, "model", "data")
    option = predict.add_argument
    option("--proba", action="store_true", help="add each class's probability")
    about = "add the interval, or the set of classes, that holds this share of the answers"
    option("--coverage", type=float, metavar="P", help=about)
    option("--neighbors", type=int, metavar="N", help="add the N training rows that count most")
    option("--score", action="store_true", help="add how much each row is like the reference rows")
    option("--id", metavar="COL", help="copy this column of DATA to the result")

    about = "add labelled rows to a model, without training"
    add = command("add", "._fitting", about, "model", "data")
    add.add_argument("-o", "--output", **_FILE, required=True, help="the new model")

    remove = command("remove", "._removing", "make a model or an index forget some rows", "model")
    about = "its number from 0, or its id if fit was given --id"
    remove.add_argument("rows", metavar="ROW", nargs="+", help=about)
    remove.add_argument("-o", "--output", **_FILE, help="the new model (default: replace MODEL)")

    transform = command("transform", "._applying", "give each row's codes", "model", "data")

    embed = command("embed", "._fitting", "make a kt-SNE embedding of the rows", "data")
    option = embed.add_argument
    option("--plot", **_FILE, help="draw it as .png, .pdf or .svg, or as a page, .html")
    option("--save", type=Path, metavar="MODEL", help="keep the model, to place new rows")

    about = "find suspect labels, outliers and repeated rows"
    audit = command("audit", "._auditing", about, "data", has_estimator=False)
    option = audit.add_argument
    about = "a page, NAME.html, or the findings as CSV (default: only a summary)"
    option("-o", "--output", **_FILE, help=about)
    option("--task", choices=_TASKS, help="whether the label is a class or a number")
    option("--seed", type=int, default=0, metavar="N", help="(default: 0)")

    match = command("match", "._matching", "find the records of two lists that are the same thing")
    option = match.add_argument
    option("data", metavar="LEFT", help="a data file, or - for standard input")
    option("right", metavar="RIGHT", nargs="?", help="(default: find the duplicates in LEFT)")
    option("--pairs", **_FILE, help="known matches: two columns of ids, or of row numbers from 0")
    option("--id", metavar="COL", help="the column that names the records, or LEFT_COL=RIGHT_COL")
    about = "compare two columns whose names differ"
    option("--on", metavar="LEFT_COL=RIGHT_COL", action="append", default=[], help=about)
    option("-k", type=int, default=1, help="candidates for each record (default: 1)")
    about = "the probability from which duplicates share a group (default: 0.5)"
    option("--threshold", type=float, default=0.5, metavar="P", help=about)
    option("--save", type=Path, metavar="MODEL", help="keep the model")
    option("--model", type=Path, metavar="MODEL", help="use one that was kept, and learn nothing")
    option("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    option("--json", action="store_true", help="print a report as JSON")
    _add_reading(match, has_labels=False)

    compare = command("compare", "._comparing", "cross-validate each method, and time it", "data")
    option, methods = compare.add_argument, [*_METHODS, "knn-standardised"]
    option("--method", choices=methods, action="append", help="(default: all but dnet-improved)")
    option("--folds", type=int, default=5, metavar="N", help="(default: 5)")
    option("--time", metavar="COL", help="test each method on later rows than it is fitted to")

    command("info", "._applying", "describe a saved model", "model")

    about = "show what learning the distance gains on digits, in a picture and a page"
    option = command("demo", "._demo", about).add_argument
    about = "digits (the default) is bundled and quick; usps is the paper's, and takes minutes"
    option("--data", choices=["digits", "usps"], default="digits", help=about)
    option(
        "-o",
        "--output",
        **_FILE,
        help="the picture, with the page beside it (default: knntools-DATA.png)",
    )
    option("--seed", type=int, default=0, help="for the split and the fit (default: 0)")

    about = "whether the label is a class (the default) or a number"
    for sub in fit, compare:
        sub.add_argument("--task", choices=_TASKS, default="classification", help=about)
        sub.add_argument("--weight", metavar="COL", help="how many copies each row counts as")
    for sub in fit, compare, audit:
        about = "rows that belong together, as a person's do"
        sub.add_argument("--group", metavar="COL", help=about)
    for sub in fit, embed, audit:
        sub.add_argument("--id", metavar="COL", help="the column that names the rows")
    for sub in embed, audit:
        about = "show each row on the page as an image, such as 28x28 or 32x32x3"
        sub.add_argument("--shape", type=_shape, metavar="HxW", help=about)
    for sub in fit, embed:
        sub.add_argument("--checkpoint", **_FILE, help="keep the progress here, and resume from it")
    for sub in predict, transform, embed, compare, match:
        sub.add_argument(
            "-o", "--output", **_FILE, help="CSV, or NAME.parquet (default: standard output)"
        )
    return root


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]{1,5}([x,][0-9]{1,5}){1,2}", text):
        raise argparse.ArgumentTypeError(f"it must be like 28x28 or 32x32x3, not {text!r}")
    return tuple(map(int, re.split("[x,]", text)))


def _add_reading(command: argparse.ArgumentParser, has_labels: bool = True) -> None:
    add = command.add_argument_group(
        "reading", "COL is a name or a position: 0 is the first column, and -1 the last."
    ).add_argument
    if has_labels:
        add("--label", metavar="COL", help="the column of the labels")
        add("--label-file", metavar="FILE", help="a second file that holds the labels")
    add("--drop", metavar="COL", action="append", default=[], help="leave a column out")
    add("--text", metavar="COL", action="append", default=[], help="treat a column as categories")
    add("--delimiter", metavar="CHAR", help="one character, tab or space")
    add("--decimal", metavar="MARK", choices=[".", ","], help="the decimal mark: . or ,")
    add("--header", choices=["yes", "no"], help="whether the first row holds names")
    add("--day-first", choices=["yes", "no"], help="whether 01/02/2024 is the first of February")
    add("--encoding", metavar="NAME", help="if it is not UTF-8, UTF-16 or Windows-1252")
    add(
        "--variable",
        metavar="NAME",
        help="the sheet of a workbook, or the array in an .npz or .mat",
    )


def _add_estimator(command: argparse.ArgumentParser, fits: bool) -> None:
    add = command.add_argument_group("the estimator").add_argument
    add("-k", dest="n_neighbors", type=int, metavar="K", help="the number of neighbours")
    if fits:
        add("--dim", dest="n_components", type=int, metavar="N", help="the width of the codes")
        add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add("--device", choices=["cpu", "cuda", "auto"])
    add("--set", metavar="NAME=VALUE", action="append", default=[], help="any other parameter")
