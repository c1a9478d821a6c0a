"""Matrix Market, NumPy, SciPy and MATLAB files. None of them is ever unpickled."""

import io
import math
import zipfile
from collections.abc import Mapping
from typing import IO

import numpy as np
import scipy.io
from scipy import sparse

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.arrays import check_square, from_matrix
from jax_ranmf.inputs.network import Edges
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.limits import check_declared, require_memory


def read_mtx(data: bytes, options: ReadOptions) -> Edges:
    """Nodes keep the file's numbers, which start at 1. Symmetric storage is expanded to both directions."""
    data = b"".join([b"%%", data.lstrip(b"% \t\n"), b"\n"])  # some collections write the banner with one %
    rows, columns, entries, storage, _, symmetry = scipy.io.mminfo(io.BytesIO(data))
    check_square((rows, columns), options)
    check_declared(max(rows, columns), entries if storage == "coordinate" else rows * columns)
    if entries > 2 * len(data):
        raise InputError(f"The header declares {entries:,} entries, but the file is cut off. Save it again.")
    kind = "Matrix Market" if symmetry == "general" else f"{symmetry} Matrix Market"
    return from_matrix(scipy.io.mmread(io.BytesIO(data)), options, kind, first=1)


def read_npy(data: bytes, options: ReadOptions) -> Edges:
    """One dense array."""
    check_square(_checked_shape(io.BytesIO(data)), options)
    return from_matrix(np.load(io.BytesIO(data), allow_pickle=False), options, "NumPy matrix")


def read_npz(data: bytes, options: ReadOptions) -> Edges:
    """A sparse matrix from `scipy.sparse.save_npz`, or dense arrays from `numpy.savez`."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        shapes = {name.removesuffix(".npy"): _checked_shape(archive.open(name)) for name in members}
    with np.load(io.BytesIO(data), allow_pickle=False) as stored:
        if not {"format", "shape", "data"} <= shapes.keys():
            name = _choose_matrix(shapes, options)
            return from_matrix(stored[name], options, f"NumPy matrix {name!r}")
        check_declared(int(stored["shape"].max()), math.prod(shapes["data"]))
    return from_matrix(_checked_indices(sparse.load_npz(io.BytesIO(data))), options, "SciPy sparse matrix")


def read_mat(data: bytes, options: ReadOptions) -> Edges:
    """A variable of a MATLAB file, or the matrix `A` in a struct as SuiteSparse saves it."""
    if data.startswith(b"MATLAB 7.3"):
        raise InputError("MATLAB's version 7.3 files cannot be read. Save it again with save(..., '-v7').")
    variables = scipy.io.whosmat(io.BytesIO(data))
    for name, shape, kind in variables:
        if kind == "sparse" and options.select in (None, name):
            check_declared(max(shape), len(data))
        elif options.select in (None, name):
            require_memory(8 * math.prod(shape), f"The variable {name!r}")
    loaded = scipy.io.loadmat(
        io.BytesIO(data), variable_names=options.select and [options.select.split(".")[0]]
    )
    shapes = {name: shape for name, shape, kind in variables if kind not in ("struct", "cell", "char")}
    for name, shape, kind in variables:
        if kind == "struct" and shape == (1, 1) and name in loaded:
            for member in loaded[name].dtype.names or ():
                value = loaded[f"{name}.{member}"] = loaded[name][member].item()
                if value.dtype.kind in "biufc":
                    shapes[f"{name}.{member}"] = value.shape
    name = _choose_matrix(shapes, options)
    check_declared(max(shapes[name]), loaded[name].size)
    return from_matrix(_checked_indices(loaded[name]), options, f"MATLAB matrix {name!r}")


def _choose_matrix(shapes: Mapping[str, tuple[int, ...]], options: ReadOptions) -> str:
    matrices = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
    return options.choose(matrices, "matrix", [name for name in matrices if len(set(shapes[name])) == 1])


def _checked_shape(stream: IO[bytes]) -> tuple[int, ...]:
    """The shape that an array's header declares, if the array fits in memory."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    require_memory(math.prod(shape) * dtype.itemsize, f"Unpacked, an array of shape {shape}")
    return shape


def _checked_indices(matrix: object) -> object:
    """SciPy trusts the indices of a compressed matrix, and a damaged file does not deserve that."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix
