import os
import shutil
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from emberboost.sklearn import GBClassifier
from integration.clusters.cards import EMULATED, witnessed

pytestmark = pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI (.ci/system-packages installs it)")
TRAIN = "train --data train --label churned --max-iter 400 --output model"
PREDICT = "predict --data train --model model --output scores"


def mpirun(line, folder, secret="for this test", program="emberboost"):
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3", program, *line.split()]
    environment = os.environ | {"EMBERBOOST_SECRET": secret}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=240)


def test_three_ranks_train_over_tls_and_score(volume, customers, expected):
    for line in (f"{TRAIN} --encrypt true", PREDICT):
        done = mpirun(line, volume)
        assert done.returncode == 0, done.stderr
    assert (volume / "model").read_bytes() == expected.booster_.to_bytes()
    assert len(list((volume / "scores").iterdir())) == 3
    assert pq.read_table(volume / "scores")["probability"].to_pylist() == expected.predict_proba(customers).tolist()


def test_they_refuse_to_start_without_a_secret(volume):
    done = mpirun(TRAIN, volume, secret="")
    assert done.returncode != 0
    assert "3 workers need a shared secret" in done.stderr


@pytest.mark.slow
def test_ranks_take_their_hosts_gpus_in_turn(volume, customers, monkeypatch):
    for name, value in EMULATED.items():
        monkeypatch.setenv(name, value)
    (volume / "seen").mkdir()
    script = f"""
import sys; sys.path.append({str(Path(__file__).parents[2])!r})
from emberboost.launch import train
from integration.clusters.cards import witness
train("train", "churned", "model", device="cuda", max_iter=2, max_depth=3, eval_metric=witness("seen"))
"""
    (volume / "job.py").write_text(script)
    for program, line in [("python", "job.py"), ("emberboost", f"{PREDICT} --device cuda")]:
        done = mpirun(line, volume, program=program)
        assert done.returncode == 0, done.stderr
    assert witnessed(volume / "seen") == [[0], [0], [1]]
    expected = GBClassifier(max_iter=2, max_depth=3).fit(customers.drop_columns("churned"), customers["churned"])
    assert pq.read_table(volume / "scores")["probability"].to_pylist() == expected.predict_proba(customers).tolist()
