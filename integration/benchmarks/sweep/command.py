"""The sweep through the command line. The peers have no command for Parquet, so each gets the shortest program."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from integration.benchmarks.sweep.cases import CATEGORICAL, NAMES, SHAP_SHARE

# Without scikit-learn, Dask and Matplotlib, which the peers would otherwise take a second to import.
_READ = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "dask", "matplotlib"]))
import numpy as np, pyarrow as pa, pyarrow.parquet as pq, {module} as peer
table = pq.ParquetFile({path!r}).read({columns})
column = lambda name: table[name].to_numpy()
X = np.column_stack([column(name) for name in {names}])
"""
_TRAIN = {
    "xgboost": """
def rows(own, **more):
    groups = {{"qid": column("query")[own]}} if {ranks} else {{}}
    kinds = {{"enable_categorical": True, "feature_types": types}}
    return peer.QuantileDMatrix(X[own], column({label!r})[own], **kinds, **groups, **more)
params = {params}
types = params.pop("feature_types", None)
train = rows(~column("held") if {validates} else slice(None))
watched = [(rows(column("held"), ref=train), "held")] if {validates} else []
peer.train(params, train, 100, evals=watched, verbose_eval=False).save_model({model!r})
""",
    "lightgbm": """
def rows(own, **more):
    sizes = np.unique(column("query"), return_counts=True)[1] if {ranks} else None
    return peer.Dataset(X[own], column({label!r})[own], group=sizes, categorical_feature={categorical}, **more)
train = rows(~column("held") if {validates} else slice(None))
peer.train({params}, train, 100, [rows(column("held"), reference=train)] if {validates} else None).save_model({model!r})
""",
}
_PREDICT = """
booster = peer.Booster(model_file={model!r})
scores = {call}
scores = pa.FixedSizeListArray.from_arrays(scores.ravel(), scores.shape[1]) if scores.ndim > 1 else scores
pq.write_table(pa.table({{"scores": scores}}), {output!r})
"""
_CALLS = {
    "xgboost": ("booster.inplace_predict(X)", "booster.predict(peer.DMatrix(X), pred_contribs=True)"),
    "lightgbm": ("booster.predict(X)", "booster.predict(X, pred_contrib=True)"),
}
_CLASSES = {
    "xgboost": {"binary": {"objective": "binary:logistic"}, "grade": {"objective": "multi:softprob", "num_class": 5}},
    "lightgbm": {"binary": {"objective": "binary"}, "grade": {"objective": "multiclass", "num_class": 5}},
}
_TASKS = {"Classifier": "classification", "Regressor": "regression", "Ranker": "ranking"}


def _python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


_ours = partial(_python, Path(sys.executable).with_name("emberboost"))


class Command:
    threads, peers = 2, ("xgboost", "lightgbm", "lightgbm_quantised")

    def __init__(self, folder):
        self._folder = folder

    def load(self, table):
        """All rows, and those that are explained."""
        folder = tempfile.mkdtemp(dir=self._folder)
        table.to_parquet(f"{folder}/all.parquet", index=False)
        table[::SHAP_SHARE].to_parquet(f"{folder}/some.parquet", index=False)
        return f"{folder}/all.parquet", f"{folder}/some.parquet"

    def fit(self, name, case, params, rows):
        model, module, ranks = str(self._folder / f"{name}.ubj"), name.partition("_")[0], case.kind == "Ranker"
        if name == "emberboost":
            flags = params | {"task": _TASKS[case.kind], "label": case.label, "data": rows[0], "output": model}
            flags |= ({"group": "query"} if ranks else {}) | ({"validation": "held"} if case.validates else {})
            typed = [
                f"--{key.replace('_', '-')}={own if isinstance(own, str) else json.dumps(own)}"
                for key, own in flags.items()
            ]
            _ours("train", *typed, "--features", *NAMES)
            return model
        params = params | (_CLASSES[module][case.label] if case.kind == "Classifier" else {})
        columns = [*NAMES, case.label, *["query"] * ranks, *["held"] * case.validates]
        given = {"label": case.label, "validates": case.validates, "categorical": CATEGORICAL * case.has_categories}
        program = _READ.format(module=module, path=rows[0], columns=columns, names=NAMES)
        _python("-c", program + _TRAIN[module].format(params=params, ranks=ranks, model=model, **given))
        return model

    def jobs(self, name, case, params, rows):
        model, module, output = (
            self.fit(name, case, params, rows),
            name.partition("_")[0],
            str(self._folder / "o.parquet"),
        )
        if name == "emberboost":
            predict = partial(_ours, "predict", "--model", model, "--output", output, "--keep", "--data")
            return {"predict": partial(predict, rows[0]), "SHAP": partial(predict, rows[1], "--add", "contributions")}
        programs = [
            _READ.format(module=module, path=path, columns=NAMES, names=NAMES)
            + _PREDICT.format(model=model, call=call, output=output)
            for path, call in zip(rows, _CALLS[module], strict=True)
        ]
        return {
            job: partial(_python, "-c", program) for job, program in zip(("predict", "SHAP"), programs, strict=True)
        }


@contextmanager
def opened(folder):
    yield Command(folder)
