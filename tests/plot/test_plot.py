import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

from knntools import RBM, DNetKNN, KNNClassifier, TabularKNNClassifier, plot

from support import blobs, quick


def test_each_class_is_drawn_and_named_as_plain_text():
    X, y = blobs(columns=2)
    names = np.array(["$a^$", "b", "c"])
    ax = Figure().subplots()
    assert plot.embedding(X, names[y], ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts] == names.tolist()
    for label, points in enumerate(ax.collections):
        assert_array_equal(points.get_offsets(), X[y == label])


def test_codes_must_be_two_dimensional():
    with pytest.raises(ValueError, match="n_components=2"):
        plot.embedding(np.eye(3))


@pytest.mark.parametrize("classes", [26, 70])
def test_many_classes_have_distinct_styles_and_a_legend(classes):
    X, y = blobs(700, columns=2, classes=classes)
    ax = plot.embedding(X, [f"_${label}^$" for label in y], ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    styles = {
        (c.get_facecolor().tobytes(), c.get_paths()[0].vertices.tobytes()) for c in ax.collections
    }
    assert len(styles) == len(ax.collections)
    assert len(ax.get_legend().get_texts()) == min(classes, 56)
    assert sum(len(points.get_offsets()) for points in ax.collections) == 700


@pytest.mark.jit
def test_history_has_a_curve_for_each_stage():
    model = quick(DNetKNN).fit(*blobs(apart=1))
    lines = plot.history(model, ax=Figure().subplots()).lines
    assert [len(line.get_xdata()) for line in lines] == [20, 20, model.n_iter_]


def test_filters_are_the_components_as_images():
    model = quick(RBM).fit(blobs(columns=6)[0])
    shown = plot.filters(model, (2, 3), ax=Figure().subplots()).images[0].get_array()
    second = model.components_[1]
    assert_array_equal(shown[:2, 4:7].ravel(), second / np.abs(second).max())
    with pytest.raises(ValueError, match="shape="):
        plot.filters(model, ax=Figure().subplots())


def test_accuracy_by_k_is_the_leave_one_out_score():
    X, y = blobs(apart=0.5)
    (line,) = plot.accuracy_by_k(X, y, [1, 4], label="raw", ax=Figure().subplots()).lines
    assert list(line.get_ydata()) == [KNNClassifier(k).fit(X, y).score() for k in (1, 4)]


def test_neighbors_shows_the_query_and_then_its_nearest_rows():
    X, y = blobs(columns=4)
    model = KNNClassifier(2).fit(X, np.array(["$a^$", "b", "c"])[y])
    ax = plot.neighbors(model, X, X[3] + 0.001, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert_array_equal(ax.images[0].get_array()[:, 3:5].ravel(), X[3])
    assert [text.get_text().split("\n")[0] for text in ax.get_xticklabels()] == [
        "query",
        *["$a^$"] * 2,
    ]


def test_an_explanation_shows_its_columns_and_the_values_of_its_rows():
    X = pd.DataFrame({"idle": "same", "$size^$": [0, 4, 9]})
    model = KNNClassifier(3, weights="distance").fit(X, ["$a^$", "b", "b"])
    ax = plot.explanation(model, X[:1].assign(**{"$size^$": 3}), 2, X=X, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == ["$size^$ = 3", "row 1: b", "row 0: $a^$"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([1, 1, 1 / 3])
    assert [text.get_text() for text in ax.texts][-5:] == ["66.7%", "22.2%", "$size^$", "4", "0"]
    with pytest.raises(ValueError, match="the 3 training rows"):
        plot.explanation(model, X[:1], 2, X=X[:2])
    with pytest.raises(ValueError, match="in the order"):
        plot.explanation(model, X.iloc[0], 2, X=X[::-1])


@pytest.mark.jit
def test_importances_are_drawn_with_the_names_of_their_columns():
    X, y = blobs()
    model = quick(TabularKNNClassifier).fit(pd.DataFrame(X, columns=["$a^$", *"bcde"]), y)
    ax = plot.importances(model)
    ax.figure.canvas.draw()
    names = [label.get_text() for label in ax.get_yticklabels()]
    widths = [bar.get_width() for bar in ax.patches]
    assert widths[names.index("c")] == model.feature_importances_[2]


def test_measurements_get_a_colour_bar():
    X = blobs(columns=2)[0]
    assert len(plot.embedding(X, X[:, 0]).figure.axes) == 2


@pytest.mark.jit
def test_control_characters_leave_an_svg_valid():
    (X, y), figure = blobs(120, 4, classes=12), Figure()
    names = np.array([f"a\x01b\x1b\t{c}" for c in range(12)])[y]
    model, axes = KNNClassifier().fit(X, names), figure.subplots(4)
    plot.embedding(X[:, :2], names, ax=axes[0])
    plot.explanation(model, X[0], ax=axes[1])
    plot.neighbors(model, X, X[0], ax=axes[2])
    plot.accuracy_by_k(X, y, [1], label="\x02", ax=axes[3])
    figure.savefig(file := io.BytesIO(), format="svg")
    assert ElementTree.fromstring(file.getvalue()).tag.endswith("svg")
    assert axes[0].texts[0].get_text() == r"a\x01b\x1b\t0"
