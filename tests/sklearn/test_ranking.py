import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold

from emberboost.errors import DataError
from emberboost.sklearn import GBRanker

RNG = np.random.default_rng(0)
X, QUERY = RNG.normal(size=(600, 3)), RNG.integers(40, size=600)
Y = np.digitize(X[:, 0] * X[:, 1] + RNG.normal(size=600) / 4, [0, 0.5, 1])
WEIGHT = 1.0 + QUERY % 3


def test_the_score_is_scikit_learn_s_ndcg_weighted_by_query():
    ranker = GBRanker(max_iter=3, max_depth=2, eval_metric=["ndcg@5", "map"]).fit(X, Y, group=QUERY)
    scores = ranker.predict(X)
    each = [ndcg_score([Y[query == QUERY]], [scores[query == QUERY]], k=5) for query in range(40)]
    found = ranker.score(X, pd.Series(Y), WEIGHT, group=pd.Series(QUERY).astype(str))
    assert found == pytest.approx(np.average(each, weights=1 + np.arange(40) % 3))


def distance(y, predicted):
    return abs(y - predicted)


@pytest.mark.parametrize(
    ("params", "name", "sign"),
    [({}, "ndcg", 1), ({"objective": "map"}, "map", 1), ({"eval_metric": distance}, "distance", -1)],
)
def test_the_score_is_what_the_fit_recorded_and_higher_is_better(params, name, sign):
    held = QUERY >= 30
    ranker = GBRanker(max_iter=3, **params).fit(X, Y, group=QUERY, validation=held)
    assert ranker.score(X[held], Y[held], group=QUERY[held]) == sign * ranker.history_["validation"][name][-1]


def test_the_score_needs_the_queries():
    with pytest.raises(DataError, match="pass their ids to score as group"):
        GBRanker(max_iter=1).fit(X, Y, group=QUERY).score(X, Y)


@pytest.mark.skipif(sklearn.__version__.startswith("1.3."), reason="Searches route metadata from 1.4.")
def test_a_search_needs_no_scorer():
    search = GridSearchCV(GBRanker(max_iter=20), {"max_depth": [1, 4]}, cv=GroupKFold(2), error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, Y, group=QUERY, groups=QUERY)
    assert search.best_params_ == {"max_depth": 4}


def test_a_search_that_cannot_route_the_queries_does_not_start():
    with pytest.raises(TypeError, match="'score' method"):
        GridSearchCV(GBRanker(), {"max_depth": [1, 4]}).fit(X, Y, group=QUERY)
