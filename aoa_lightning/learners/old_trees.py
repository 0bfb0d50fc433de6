"""Migrating the trees in a skops file from before scikit-learn 1.10, which added categories.

Since then a tree takes each feature's number of categories, its nodes say how they split, and
trees and forests have further attributes. An older tree has only numeric features and splits.
"""

import io
import json
from typing import Any
from zipfile import ZipFile

import numpy as np
from sklearn.tree._tree import NODE_DTYPE

_SCHEMA = "schema.json"
_OWNERS = ("sklearn.tree._classes", "sklearn.ensemble._forest")
_ATTRIBUTES = (
    *("categorical_features", "is_categorical_"),
    *("_categorical_counts", "_categorical_encoder", "_preprocessor"),
)
_TEXT = {"__class__": "str", "__module__": "builtins"}
_NONE = _TEXT | {"__loader__": "JsonNode", "content": "null", "is_json": True}
_ARRAY = {"__class__": "ndarray", "__module__": "numpy", "__loader__": "NdArrayNode"}
_NUMERIC = _LEAF = -1


def with_current_trees(data: bytes) -> bytes:
    """The file, with any older trees as the installed scikit-learn would have written them."""
    if "split_kind" not in NODE_DTYPE.names:
        return data
    archive, changed = ZipFile(io.BytesIO(data)), dict[str, bytes]()
    owners: list[dict[str, Any]] = []

    def migrated(part: dict[str, Any]) -> dict[str, Any]:
        if part.get("__loader__") == "TreeNode" and len(part["__reduce__"]["args"]["content"]) == 3:
            changed.update(_add_categories(part, archive))
        elif part.get("__loader__") == "ObjectNode" and part["__module__"] in _OWNERS:
            owners.append(part["content"])
        return part

    schema = json.loads(archive.read(_SCHEMA), object_hook=migrated)
    if not changed and all("categorical_features" in state["content"] for state in owners):
        return data
    for state in owners:
        _add_attributes(state)
    changed[_SCHEMA] = json.dumps(schema).encode()
    kept = {name: archive.read(name) for name in archive.namelist() if name not in changed}
    with ZipFile(out := io.BytesIO(), "w") as rewritten:
        for name, content in (kept | changed).items():
            rewritten.writestr(name, content)
    return out.getvalue()


def _add_categories(tree: dict[str, Any], archive: ZipFile) -> dict[str, bytes]:
    """Give the tree its further argument, and return the files that it now needs."""
    arguments = tree["__reduce__"]["args"]["content"]
    name = tree["content"]["content"]["nodes"]["file"]
    old = np.load(io.BytesIO(archive.read(name)))
    nodes = np.zeros(len(old), NODE_DTYPE)
    for field in old.dtype.names:
        nodes[field] = old[field]
    nodes["split_kind"][old["left_child"] == _LEAF] = _LEAF
    features = int(arguments[0]["content"])
    categories = f"numeric-{features}.npy"
    arguments.append(_ARRAY | {"type": "numpy", "file": categories})
    return {name: _npy(nodes), categories: _npy(np.full(features, _NUMERIC, np.intp))}


def _add_attributes(state: dict[str, Any]) -> None:
    for name in _ATTRIBUTES:
        if name not in state["content"]:
            state["content"][name] = _NONE
            state["key_types"]["content"].append(_TEXT | {"__loader__": "TypeNode"})


def _npy(array: np.ndarray) -> bytes:
    np.save(out := io.BytesIO(), array)
    return out.getvalue()
