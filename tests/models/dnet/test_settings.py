import itertools

import pytest

from knntools import DNetKNN
from knntools.models._dnet.settings import Facts, choose_settings

from support import blobs, may_not_learn

AUTOS = (
    "n_components",
    "hidden_layers",
    "pretrain_epochs",
    "epochs",
    "learning_rate",
    "weight_decay",
)


def all_facts():
    sizes = [100, 3000, 60_000], [0, 5000], [8, 784], [2, 77], [False, True], [False, True]
    for n, unlabeled, columns, classes, sparse, noisy in itertools.product(*sizes):
        yield Facts(n, n, unlabeled, columns, classes, sparse, False, noisy)


@pytest.mark.parametrize("recipe", [DNetKNN, DNetKNN.improved])
@pytest.mark.parametrize("name", AUTOS)
def test_setting_a_parameter_to_what_auto_chose_changes_no_other(recipe, name):
    given = recipe().get_params()
    for facts in all_facts():
        auto = choose_settings(given, facts)
        fixed = choose_settings(given | {name: getattr(auto, name)}, facts)
        for other in (*AUTOS, "recipe", "adversarial", "tests_for_noise"):
            assert getattr(fixed, other) == getattr(auto, other)


def test_other_layers_leave_the_epochs_as_they_were():
    given = DNetKNN.improved().get_params()
    for facts, layers in itertools.product(all_facts(), [(7,), (7, 7, 7)]):
        expected = choose_settings(given, facts).epochs
        assert choose_settings(given | {"hidden_layers": layers}, facts).epochs == expected


@may_not_learn
@pytest.mark.parametrize(
    ("options", "recipe"), [({"mining": "code"}, "paper"), ({"optimizer": "adam"}, "improved")]
)
def test_the_fitted_model_shows_its_settings(options, recipe):
    model = DNetKNN(pretrain_epochs=0, callback=lambda step: True, **options).fit(*blobs())
    expected = {"recipe": recipe, "hidden_layers": (200, 200), "n_rows": 90, "n_classes": 3}
    assert model.settings_.items() >= expected.items()
    assert model.settings_["epochs"] == (12 if recipe == "paper" else 400)
