"""The model file: a preamble, a JSON header, the trees, and a SHA-256 of all that. See docs/model-format.md."""

import hashlib
import json
import struct
from dataclasses import asdict
from typing import Any, get_args

import numpy as np

from emberboost.errors import ModelFileError
from emberboost.model.fitted import Categories, Link, Model, Schema
from emberboost.model.forest import LEAF, Forest

VERSION = 1
_MAGIC = b"EMBERBST"
_PREAMBLE = struct.Struct("<8sIQQ")  # Magic, version, bytes of the header, bytes of the trees.
_DIGEST_SIZE = hashlib.sha256().digest_size


def to_bytes(model: Model) -> bytes:
    schema = model.schema
    header = {
        "n_features": schema.n_features,
        "feature_names": schema.feature_names,
        "categories": {feature: asdict(levels) for feature, levels in sorted(schema.categories.items())},
        "missing": schema.missing,
        "objective": model.objective,
        "link": model.link,
        "base": model.base,
        "classes": model.classes,
        "history": model.history,
        "best_round": model.best_round,
    }
    text, trees = json.dumps(header, separators=(",", ":")).encode(), model.forest.to_bytes()
    body = _PREAMBLE.pack(_MAGIC, VERSION, len(text), len(trees)) + text + trees
    return body + hashlib.sha256(body).digest()


def from_bytes(data: bytes, source: str = "The model") -> Model:
    """Read a model; `source` names it in messages."""
    if not _MAGIC.startswith(data[: len(_MAGIC)]):
        raise ModelFileError(
            f"{source} is not an Emberboost model: give a file that Booster.save wrote, or import one of XGBoost's "
            "with Booster.from_xgboost."
        )
    if len(data) < _PREAMBLE.size:
        raise ModelFileError(f"{source} is cut short at {len(data)} bytes: copy or save it again.")
    _, version, n_header, n_trees = _PREAMBLE.unpack_from(data)
    if version > VERSION:
        raise ModelFileError(
            f"{source} has format version {version}, from a newer release; this one reads up to {VERSION}: "
            "upgrade Emberboost."
        )
    trees_at = _PREAMBLE.size + n_header
    end = trees_at + n_trees
    if len(data) < end + _DIGEST_SIZE:
        raise ModelFileError(
            f"{source} is cut short, {len(data)} of {end + _DIGEST_SIZE} bytes: copy or save it again."
        )
    if hashlib.sha256(memoryview(data)[:end]).digest() != data[end:]:
        raise ModelFileError(f"{source} was altered or damaged, as its checksum does not match: copy or save it again.")
    try:
        model = _build(json.loads(data[_PREAMBLE.size : trees_at]), Forest.from_bytes(data[trees_at:end]))
        _check(model)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{source} is malformed ({error}): save it again with Booster.save.") from error
    return model


def _tuple_of(kinds: Any, items: Any) -> Any:
    if items is None:
        return None
    if not isinstance(items, list) or not all(isinstance(item, kinds) for item in items):
        raise ValueError("a list in the header has the wrong type")
    "".join(item for item in items if isinstance(item, str)).encode()  # JSON allows half of a surrogate pair.
    return tuple(items)


def _build(header: dict[str, Any], forest: Forest) -> Model:
    categories = {
        int(feature): Categories(
            _tuple_of(str, levels["names"]), _tuple_of(int, levels["codes"]), levels["codes_only"] is True
        )
        for feature, levels in header["categories"].items()
    }
    names = _tuple_of(str, header["feature_names"])
    return Model(
        schema=Schema(int(header["n_features"]), names, categories, float(header["missing"])),
        objective=str(header["objective"]),
        link=header["link"],
        base=_tuple_of(float, header["base"]),
        forest=forest,
        classes=_tuple_of(str | int | float, header["classes"]),
        history={
            rows: {name: list(_tuple_of(float, values)) for name, values in named.items()}
            for rows, named in header["history"].items()
        },
        best_round=None if header["best_round"] is None else int(header["best_round"]),
    )


def _check(model: Model) -> None:
    """Refuse what a checksum cannot: a well-sealed file whose parts do not fit together."""
    schema, nodes = model.schema, model.forest.nodes
    if model.link not in get_args(Link) or not model.base or len(model.forest) % model.n_outputs:
        raise ValueError("its outputs do not fit its trees")
    if model.classes is not None and len(model.classes) != max(model.n_outputs, 2):
        raise ValueError("its classes do not fit its outputs")
    if model.best_round is not None and not 0 <= model.best_round < model.n_rounds:
        raise ValueError("its best round is not one of its rounds")
    if not nodes["feature"].max(initial=LEAF) < schema.n_features < 2**31 or schema.n_features < 1:
        raise ValueError("a split uses an unknown feature")
    if schema.feature_names is not None and len(schema.feature_names) != schema.n_features:
        raise ValueError("its feature names do not fit its features")
    for feature, levels in schema.categories.items():
        if not 0 <= feature < schema.n_features or len(levels.names) != len(levels.codes or levels.names):
            raise ValueError("its categories do not fit its features")
        if any(isinstance(code, bool) or abs(code) > 2**53 for code in levels.codes or ()):
            raise ValueError("a category's code is out of range")
    owners, place = np.unique(model.forest.member_features, return_inverse=True)
    n_levels = np.array([len(schema.categories[feature].names) for feature in owners.tolist()], np.int64)
    if (model.forest.members >= n_levels[place]).any():
        raise ValueError("a split uses an unknown category")
