import math
from pathlib import Path

import numpy as np
import pytest

from emberboost.errors import ParameterError
from emberboost.params import Settings, parameters_of, refuse_unknown

KNOWN = parameters_of(Settings)
JUNK = [
    -1,
    0,
    1,
    0.5,
    10**400,
    math.nan,
    math.inf,
    True,
    "",
    "x",
    b"x",
    [],
    [[]],
    [None],
    {},
    {1: None},
    np.ones((2, 2)),
]


@pytest.mark.parametrize(
    ("name", "given", "plain"),
    [
        ("max_iter", np.int64(5), 5),
        ("max_iter", 5.0, 5),
        ("max_iter", None, 100),
        ("learning_rate", np.float32(0.5), 0.5),
        ("memory_budget", "1.5 GiB", 3 * 2**29),
        ("port_range", "30000-30100", [30000, 30100]),
        ("checkpoint_dir", Path("a"), "a"),
        ("monotone_constraints", np.array([1, 0, -1]), [1, 0, -1]),
        ("monotone_constraints", {"age": 1, np.int32(2): -1}, {"age": 1, 2: -1}),
        ("class_weight", {np.str_("a"): 2}, {"a": 2.0}),
        ("device", np.str_("cuda:10"), "cuda:10"),
        ("quantiles", (0.1, 0.9), [0.1, 0.9]),
    ],
)
def test_values_take_one_plain_form(name, given, plain):
    assert repr(KNOWN[name].check(given)) == repr(plain)


@pytest.mark.parametrize("name", KNOWN)
def test_any_value_is_taken_for_good_or_refused_by_name(name):
    for value in [KNOWN[name].default, *JUNK]:
        try:
            plain = KNOWN[name].check(value)
        except ParameterError as error:
            assert str(error).startswith(f"{name} must be ")
        else:
            assert repr(KNOWN[name].check(plain)) == repr(plain)


@pytest.mark.parametrize(
    ("task", "given", "message"),
    [
        ("regression", {"max_iter": True}, "max_iter must be a whole number"),
        ("regression", {"learning_rate": 0}, "learning_rate must be a number above 0"),
        *(
            ("regression", {"device": device}, "'cuda' for an NVIDIA GPU")
            for device in ("gpu", "gpu:0", "CUDA", "cuda:", "cuda:-1", "cuda:0,1", "mps", 0, True)
        ),
        ("regression", {"missing": -math.inf}, "infinities are ordinary"),
        ("regression", {"missing": 0, "categorical_features": [1]}, "would hide level 0"),
        ("regression", {"objective": "reg:squarederror"}, "use 'squared_error'"),
        ("regression", {"quantiles": [0.1, 0.9]}, "set objective='quantile'"),
        ("regression", {"tweedie_power": 1.2}, "set objective='tweedie'"),
        ("regression", {"objective": "binary"}, "not known for regression"),
        ("regression", {"feature_weights": [1, 2]}, "column sampling, which is off"),
        ("regression", {"objective": "aft", "eval_metric": "rmse"}, "use 'aft'"),
        ("regression", {"early_stopping_rounds": 3, "eval_metric": []}, "needs a metric"),
        ("classification", {"objective": "binary:logistic"}, "use 'binary'"),
        ("classification", {"eval_metric": ["auc", "logloss"]}, "use 'log_loss'"),
        ("ranking", {"eval_metric": "ndcg@0"}, "not known for ranking"),
    ],
)
def test_bad_settings_are_refused_with_a_remedy(task, given, message):
    with pytest.raises(ParameterError, match=message):
        Settings.check(task, given)


def test_depth_is_limited_by_default_unless_leaves_are():
    limits = [{}, {"max_leaves": 31}, {"max_leaves": 31, "max_depth": 3}]
    assert [Settings.check("regression", given).depth_limit for given in limits] == [6, 1000, 3]


def test_forests_have_their_own_defaults():
    assert Settings.check("regression", {}, forest=True).subsample < Settings.check("regression", {}).subsample


def test_where_a_fit_runs_does_not_shape_the_model():
    shaping = Settings.check("regression", {"n_jobs": 2, "timeout": 5, "max_depth": 2}).shaping()
    assert shaping["max_depth"] == 2
    assert not {"device", "n_jobs", "timeout", "callbacks", "checkpoint_dir"} & shaping.keys()


@pytest.mark.parametrize(
    ("name", "python", "spark"),
    [
        ("max_dept", "max_depth", "maxDepth"),
        ("n_estimators", "max_iter", "maxIter"),
        ("numLeaves", "max_leaves", "maxLeaves"),
        ("eta", "learning_rate", "stepSize"),
        ("colsample_bytree", "colsample_by_tree", "colsampleByTree"),
    ],
)
def test_an_unknown_name_gets_ours_in_the_interface_s_spelling(name, python, spark):
    for ours in (python, spark):
        with pytest.raises(ParameterError, match=f"'{name}': use {ours}\\."):
            refuse_unknown([name], KNOWN, spark=ours == spark)
