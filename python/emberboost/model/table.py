"""The trees as a table, one row per node."""

import numpy as np
import pyarrow as pa

from emberboost.model.fitted import Model


def trees_table(model: Model) -> pa.Table:
    """Nodes are numbered from their tree's root. A column that does not apply to a node holds null."""
    forest, schema = model.forest, model.schema
    nodes, starts = forest.nodes, forest.set_starts
    tree, is_leaf, is_set = forest.node_trees, forest.is_leaf, nodes["set_size"] > 0

    def of_splits(column: np.ndarray) -> pa.Array:
        return pa.array(column, mask=is_leaf)

    features = of_splits(nodes["feature"])
    owners = forest.member_features.tolist()
    levels = [schema.categories[owner].names[level] for owner, level in zip(owners, forest.members, strict=True)]
    sets = pa.LargeListArray.from_arrays(starts, pa.array(levels, pa.string()), mask=pa.array(~is_set))
    return pa.table(
        {
            "tree": tree,
            "round": tree // model.n_outputs,
            "output": tree % model.n_outputs,
            "node": np.arange(len(nodes)) - forest.roots[tree],
            "feature": pa.array(schema.feature_names).take(features) if schema.feature_names else features,
            "threshold": pa.array(nodes["threshold"], mask=is_leaf | is_set),
            "categories": sets,
            "missing_left": of_splits(nodes["missing_left"] == 1),
            "left": of_splits(nodes["left"]),
            "right": of_splits(nodes["left"] + 1),
            "gain": of_splits(nodes["gain"]),
            "cover": nodes["cover"],
            "value": nodes["value"],
        }
    )
