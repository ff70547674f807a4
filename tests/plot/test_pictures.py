import io
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from scipy import sparse
from sklearn.pipeline import make_pipeline

from emberboost import Booster, plot
from emberboost.errors import ParameterError
from emberboost.model import Categories
from emberboost.sklearn import GBRegressor
from tests.model.random_models import probing_rows, random_model

matplotlib.use("agg")

MARKUP = r"$\no{$"  # Matplotlib raises if it takes this for mathematics.
PLAIN = random_model(4, n_rounds=4, link="sigmoid")
LEVELS = {
    f: Categories(tuple(f"{MARKUP}{code}" for code in old.codes), old.codes)
    for f, old in PLAIN.schema.categories.items()
}
NAMES = tuple(f"{MARKUP} {feature}" for feature in range(5))
BOOSTER = Booster(
    replace(
        PLAIN,
        schema=replace(PLAIN.schema, feature_names=NAMES, categories=LEVELS),
        classes=("no", MARKUP),
        history={"train": {MARKUP: [4, 3, 2, 1, 0]}, MARKUP: {MARKUP: [5, 4, 3, 2, 3]}},
        best_round=3,
    )
)
X = probing_rows(PLAIN, 100)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def rendered(ax):
    ax.figure.savefig(io.BytesIO(), dpi=30)
    return [text.get_text() for text in ax.figure.findobj(Text)]


def test_learning_curves_show_each_set_and_the_best_round():
    ax = plot.learning_curves(BOOSTER)
    assert [list(line.get_ydata()) for line in ax.lines[:2]] == [[4, 3, 2, 1, 0], [5, 4, 3, 2, 3]]
    assert {MARKUP, "train", "best round (3)"} <= set(rendered(ax))


def test_importances_are_in_order():
    ax = plot.importances(BOOSTER, "cover", top=3)
    bars = [(label.get_text(), bar.get_width()) for label, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)]
    assert bars == list(BOOSTER.importances("cover").items())[:3]
    assert bars[0][0] in rendered(ax)


@pytest.mark.parametrize("rows", [X, sparse.coo_matrix(X), pd.DataFrame(X, columns=NAMES).iloc[:, ::-1]])
def test_the_summary_has_a_dot_per_row_at_its_contribution(rows):
    ax = plot.shap_summary(BOOSTER, rows)
    contributions = BOOSTER.predict(X, "contributions")[:, :-1]
    first = np.abs(contributions).mean(axis=0).argmax()
    assert ax.get_yticklabels()[0].get_text() == NAMES[first]
    assert sorted(ax.collections[0].get_offsets()[:, 0]) == sorted(contributions[:, first])
    assert f"contribution to the margin of class {MARKUP}" in rendered(ax)


def test_a_tree_shows_every_leaf_and_names_its_levels():
    largest = PLAIN.forest.sizes.argmax()
    texts = rendered(plot.tree(BOOSTER, largest, ax=pyplot.gca()))
    leaves = [node for node in BOOSTER.trees_table().to_pylist() if node["tree"] == largest and node["left"] is None]
    assert {f"{leaf['value']:+.4g}" for leaf in leaves} <= set(texts)
    assert any(f"in {{{MARKUP}" in text for text in texts)
    assert len(plot.tree(BOOSTER, largest, max_depth=1).texts) == 3 + 2


def test_an_estimator_that_learned_nothing_can_be_drawn():
    model = GBRegressor(max_iter=1).fit(X, np.ones(100))
    for ax in (plot.learning_curves(model), plot.importances(model), plot.shap_summary(model, X), plot.tree(model)):
        assert any(rendered(ax))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.tree(GBRegressor()), "not a fitted Emberboost model"),
        (lambda: plot.tree(make_pipeline(GBRegressor())), "take its last stage"),
        (lambda: plot.tree(BOOSTER, 4), "index must be a whole number from 0 to 3"),
        (lambda: plot.tree(BOOSTER, max_depth=20), "max_depth"),
        (lambda: plot.learning_curves(BOOSTER, "auc"), "metric must be"),
        (lambda: plot.learning_curves(Booster(PLAIN)), "no recorded metrics"),
        (lambda: plot.shap_summary(BOOSTER, X, output=1), "output must be"),
    ],
)
def test_bad_arguments_are_refused(draw, message):
    with pytest.raises(ParameterError, match=message):
        draw()
