"""Python and NumPy values as JSON and `.npy` members. Nothing is pickled."""

import math
import zipfile
from typing import Any

import numpy as np
from scipy import sparse

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.network import name_array

_SCALARS = {type(None), bool, int, float, str}
_COLLECTIONS = {"list": list, "tuple": tuple, "frozenset": frozenset}


def encode(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """A value as JSON. All but plain scalars become {type: content}, and arrays go into `arrays`."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind in _COLLECTIONS.values():
        return {kind.__name__: [encode(item, f"{name}.{i}", arrays) for i, item in enumerate(value)]}
    if kind is bytes:
        return {"bytes": value.hex()}
    if kind is dict and all(type(key) is str for key in value):
        return {"dict": {key: encode(item, f"{name}.{key}", arrays) for key, item in value.items()}}
    if isinstance(value, np.generic) and type(value.item()) in _SCALARS:
        return {"scalar": [value.dtype.str, value.item()]}
    if kind is np.ndarray and not value.dtype.hasobject:
        member = f"{len(arrays)}.npy"  # a key may be any text of the user's
        arrays[member] = value
        return {"array": member}
    if kind is np.ndarray and value.ndim == 1:
        return {"objects": [item if type(item) is str else encode(item, name, arrays) for item in value]}
    if sparse.issparse(value):
        parts = {part: getattr(value.tocsr(), part) for part in ("data", "indices", "indptr", "shape")}
        return {"csr": encode(parts, name, arrays)}
    section, attribute = name.split(".")[:2]
    advice = (
        f"Replace it with set_params({attribute}=…) before saving: the fitted result does not change."
        if section == "parameters"
        else "Use text, numbers or tuples of them as names and attributes."
    )
    raise InputError(f"Cannot save {attribute}: a {kind.__name__} cannot be stored without pickle. {advice}")


def decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if type(value) in _SCALARS:
        return value
    [(kind, content)] = value.items()
    match kind:
        case "bytes":
            return bytes.fromhex(content)
        case "dict":
            return {key: decode(item, archive) for key, item in content.items()}
        case "scalar":
            dtype, item = np.dtype(content[0]), content[1]
            return np.str_(item) if dtype.kind == "U" else _number(item, dtype)
        case "array":
            return _read_array(archive, content)
        case "objects":
            return name_array([decode(item, archive) for item in content])
        case "csr":
            parts = decode(content, archive)
            matrix = sparse.csr_array((parts["data"], parts["indices"], parts["indptr"]), parts["shape"])
            matrix.check_format(full_check=True)  # SciPy's compiled code trusts the indices
            return matrix
    return _COLLECTIONS[kind](decode(item, archive) for item in content)


def _number(item: Any, dtype: np.dtype) -> Any:
    if dtype.kind not in "biufMm":
        raise ValueError(f"a scalar has the type {dtype}")
    return np.array(item, dtype)[()]


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * max(dtype.itemsize, 1) > archive.getinfo(name).file_size:
            raise ValueError(f"{name} claims the shape {shape}, which is more than it holds")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
