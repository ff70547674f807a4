import contextlib
import hashlib
import json
import pickle
import struct
from dataclasses import replace

import numpy as np
import pytest

from emberboost import Booster, EmberboostError
from emberboost.errors import ModelFileError
from emberboost.model import LEAF, Forest, from_bytes, to_bytes
from tests.model.random_models import probing_rows, random_model

PREAMBLE = struct.Struct("<8sIQQ")
PLAIN = random_model(3, n_outputs=3, n_rounds=2, depth=3, link="softmax", missing=-999.0)
MODEL = replace(
    PLAIN,
    schema=replace(PLAIN.schema, feature_names=("a.b", "é", "c d", "<x>", '"')),
    classes=("no", "perhaps", "yes"),
    history={"train": {"log_loss": [0.5, 0.25]}},
    best_round=1,
)
DATA = to_bytes(MODEL)
ROWS = probing_rows(MODEL, 20)


def sealed(header=None, trees=None, version=1):
    """The file as docs/model-format.md describes it, with some part replaced and the checksum made to fit."""
    text = json.dumps(original_header() if header is None else header).encode()
    trees = MODEL.forest.to_bytes() if trees is None else trees
    body = PREAMBLE.pack(b"EMBERBST", version, len(text), len(trees)) + text + trees
    return body + hashlib.sha256(body).digest()


def original_header():
    return json.loads(DATA[PREAMBLE.size :][: PREAMBLE.unpack_from(DATA)[2]])


def is_refused(data):
    """A file is either refused clearly, or safe to use in every way."""
    try:
        booster = Booster.from_bytes(data)
    except ModelFileError:
        return True
    with contextlib.suppress(EmberboostError), np.errstate(all="ignore"):
        for output in ("value", "leaf", "contributions"):
            assert len(booster.predict(ROWS, output)) == len(ROWS)
        booster.importances()
        booster.trees_table()
        booster._repr_html_()
    return False


def test_everything_survives_a_round_trip():
    loaded = from_bytes(DATA)
    for name in ("schema", "objective", "link", "base", "forest", "classes", "history", "best_round"):
        assert getattr(loaded, name) == getattr(MODEL, name)
    assert to_bytes(loaded) == to_bytes(from_bytes(sealed())) == DATA


def test_a_file_cut_at_any_length_is_refused():
    for length in range(len(DATA)):
        with pytest.raises(ModelFileError, match="cut short"):
            from_bytes(DATA[:length])


def test_a_change_to_any_byte_is_refused():
    for place in range(len(DATA)):
        assert is_refused(DATA[:place] + bytes([DATA[place] ^ 1 << place % 8]) + DATA[place + 1 :])
    assert is_refused(DATA + b"\0")


def test_a_newer_version_asks_for_an_upgrade():
    with pytest.raises(ModelFileError, match=r"version 2.*upgrade"):
        from_bytes(sealed(version=2))


def test_a_pickle_is_refused_unread(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "model").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ModelFileError, match="not an Emberboost model"):
        Booster.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


def places(value):
    """Every (container, key) in a header, but only the start of each list."""
    for key in value if isinstance(value, dict) else range(len(value[:1])) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_resealed_headers_are_refused_or_usable():
    junk = [None, True, -1, -7, 0, 2**31, 10**30, 0.5, float("nan"), float("inf"), "", "\ud800", [], [[]], {}, {"0": 0}]
    header, outcomes = original_header(), []
    for container, key in list(places(header)):
        original = container[key]
        for container[key] in junk:
            outcomes.append(is_refused(sealed(header)))
        container[key] = original
    assert 0.5 < np.mean(outcomes) < 1


def test_resealed_trees_are_refused_or_usable():
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(1500):
        words = np.frombuffer(MODEL.forest.to_bytes(), "<i4").copy()
        words[rng.integers(len(words))] = rng.choice([-2, -1, 0, 1, 2, 3, 5, 70, 0x7FF00000, 2**31 - 1, -(2**31)])
        outcomes.append(is_refused(sealed(trees=words.tobytes())))
    assert 0.1 < np.mean(outcomes) < 0.9


@pytest.mark.parametrize(
    ("field", "value"), [("left", 0), ("left", 10**6), ("feature", 5), ("feature", -2), ("threshold", np.nan)]
)
def test_a_split_that_leads_nowhere_is_refused(field, value):
    nodes = MODEL.forest.nodes.copy()
    nodes[field][np.flatnonzero(nodes["feature"] != LEAF)[0]] = value
    with pytest.raises(ModelFileError, match="malformed"):
        from_bytes(sealed(trees=replace(MODEL.forest, nodes=nodes).to_bytes()))


def test_forests_split_and_join():
    forest = MODEL.forest
    assert Forest.join([forest.trees(0, 2), forest.trees(2, 2), forest.trees(2, 6)]) == forest
    assert forest.trees(0, 2) != forest.trees(2, 4)
