"""scikit-learn's own checks, and its tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from emberboost.errors import ParameterError
from emberboost.sklearn import GBClassifier, GBRanker, GBRegressor, RFClassifier, RFRegressor

X, Y = load_iris(return_X_y=True, as_frame=True)


class OneQueryRanker(GBRanker):
    """The checks know nothing of groups."""

    def fit(self, X, y):
        return super().fit(X, y, group=np.zeros(np.shape(np.asarray(y))[:1], int))

    def score(self, X, y):
        return super().score(X, y, group=np.zeros(len(y), int))


BOOSTING = {"max_iter": 10, "learning_rate": 0.5}


@parametrize_with_checks(
    [
        GBClassifier(**BOOSTING),
        GBRegressor(**BOOSTING),
        RFClassifier(max_iter=10),
        RFRegressor(max_iter=10),
        OneQueryRanker(**BOOSTING),
    ]
)
def test_estimator_checks(estimator, check):
    if "sample_weight_equivalence" in repr(check):
        # A weight of 2 equals a repeated row only if the penalties do not follow the mean weight, and no row is drawn.
        estimator = clone(estimator).set_params(reg_lambda=3.0, min_child_weight=0.1, subsample=1.0)
    check(estimator)


@pytest.mark.parametrize(
    ("name", "ours"), [("max_dept", "max_depth"), ("n_estimators", "max_iter"), ("stepSize", "learning_rate")]
)
def test_an_unknown_name_is_refused_at_once_with_ours(name, ours):
    with pytest.raises(ParameterError, match=f"use {ours}"):
        GBClassifier(**{name: 2})
    with pytest.raises(ParameterError, match=f"use {ours}"):
        make_pipeline(GBRegressor()).set_params(**{f"gbregressor__{name}": 2})


@pytest.mark.parametrize(
    ("estimator", "name"), [(RFRegressor, "learning_rate"), (GBRegressor, "class_weight"), (GBRanker, "n_workers")]
)
def test_another_estimator_s_parameter_is_refused(estimator, name):
    with pytest.raises(ParameterError, match=name):
        estimator(**{name: 1})


def test_a_bad_value_is_refused_before_the_rows_are_read():
    with pytest.raises(ParameterError, match="learning_rate must be a number above 0, not -1"):
        GBClassifier(learning_rate=-1).fit(object(), object())


def test_a_subclass_may_add_parameters():
    class Scaled(GBRegressor):
        def __init__(self, factor=1, max_iter=2):
            super().__init__(max_iter=max_iter)
            self.factor = factor

    assert clone(Scaled(factor=2)).set_params(max_iter=3).fit(X, Y).n_iter_ == 3


def test_search_calibration_and_inspection():
    search = GridSearchCV(make_pipeline(GBClassifier(max_iter=10)), {"gbclassifier__max_depth": [1, 2]}, cv=3).fit(X, Y)
    assert search.best_score_ > 0.9
    assert CalibratedClassifierCV(GBClassifier(max_iter=10), cv=2).fit(X, Y).score(X, Y) > 0.9
    curve = partial_dependence(GBRegressor(max_iter=10).fit(X, Y), X, ["petal width (cm)"], grid_resolution=3)
    assert curve["average"][0, -1] > curve["average"][0, 0]


def test_fitted_attributes_follow_the_latest_fit():
    model = pickle.loads(pickle.dumps(GBClassifier(max_iter=4).fit(X.assign(constant=1), Y)))
    assert_array_equal(model.feature_names_in_, [*X, "constant"])
    assert (model.n_features_in_, model.n_iter_, len(model.history_["train"]["log_loss"])) == (5, 4, 4)
    assert (model.feature_importances_.sum(), model.feature_importances_[-1]) == (pytest.approx(1), 0)
    assert model.apply(X.assign(constant=1)).shape == (150, 12)
    assert not hasattr(model.fit(pd.DataFrame(X.to_numpy()), Y), "feature_names_in_")
    assert repr(model) == "GBClassifier(max_iter=4)"
