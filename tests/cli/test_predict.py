"""`knntools predict`, run in this process."""

import os

import pytest

from knntools import KNNClassifier


@pytest.fixture
def predict(run, tmp_path):
    (tmp_path / "train.csv").write_text("day;y\n" + "01/02/2024;winter\n01/08/2024;summer\n" * 2)
    run("fit train.csv --label y --day-first yes --method knn -k 1 -o m.npz")

    def predict(content, options="", status=0):
        (tmp_path / "new.csv").write_text(content)
        return run(f"predict m.npz new.csv {options}", status)

    return predict


def test_the_model_remembers_the_order_of_its_dates(predict):
    result = predict("id,day,y\nA,02/07/2024,summer\nB,07/02/2024,spring\nTotal,,\n")
    assert result.out.split()[:3] == ["prediction", "summer", "winter"]
    assert len(result.out.split()) == 4
    assert "1 of 2 labelled rows" in result.err


def test_probabilities_are_computed_only_on_request(predict, monkeypatch):
    monkeypatch.setattr(KNNClassifier, "predict", lambda self, X: self.classes_[[0] * len(X)])
    monkeypatch.setattr(KNNClassifier, "predict_proba", None)
    assert predict("day\n2024-02-01\n").out.split() == ["prediction", "summer"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_failed_write_names_the_file(predict):
    assert "/dev/full: No space" in predict("day\n2024-02-01\n", "-o /dev/full", status=2).err
