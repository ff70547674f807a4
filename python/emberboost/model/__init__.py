"""What a fit produces: trees, what they need to read features, and the file that holds them."""

from emberboost.model.atomic import write_atomically
from emberboost.model.file import from_bytes, to_bytes
from emberboost.model.fitted import Categories, History, Model, Round, Schema
from emberboost.model.forest import LEAF, NODE, Forest
from emberboost.model.importance import importances

__all__ = [
    "LEAF",
    "NODE",
    "Categories",
    "Forest",
    "History",
    "Model",
    "Round",
    "Schema",
    "from_bytes",
    "importances",
    "to_bytes",
    "write_atomically",
]
