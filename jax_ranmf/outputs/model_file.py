"""A fitted model as a zip archive of one JSON document and NumPy arrays. Nothing in it is pickled."""

import json
import os
import zipfile
from typing import TYPE_CHECKING, Any

import numpy as np

from jax_ranmf.errors import InputError, require_fitted
from jax_ranmf.limits import require_memory
from jax_ranmf.models.encoding import decode, encode
from jax_ranmf.outputs.destination import FilePath, writing
from jax_ranmf.wording import quoted

if TYPE_CHECKING:
    from jax_ranmf import RANMF
    from jax_ranmf.estimator.model import Model


FORMAT, VERSION = "jax-ranmf model", 2

_DOCUMENT = "model.json"


def save_model(model: Any, path: FilePath) -> None:
    """Save the parameters and all that was fitted, the network and its node names included."""
    from jax_ranmf.models import schema  # it loads JAX, and the command sets up its cache first

    require_fitted(model)
    arrays: dict[str, np.ndarray] = {}
    document: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    for section, fields in schema.sections(model):
        document[section] = {
            name: encode(value, f"{section}.{name}", arrays) for name, value in fields.items()
        }
    with writing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def load_model(path: FilePath) -> "RANMF":
    """Load what `save_model` saved. Nothing in the file is executed."""
    from jax_ranmf import RANMF

    return read_model(path, RANMF)


def read_model[T: "Model"](path: FilePath, kind: type[T]) -> T:
    """Load a saved model as an instance of `kind`."""
    try:
        with zipfile.ZipFile(os.path.expanduser(path)) as archive:
            require_memory(2 * sum(member.file_size for member in archive.infolist()), "The model")
            return _read(archive, kind)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: Cannot open the file: {error.strerror}. Check the path.") from error
    except Exception as error:  # zipfile, json, NumPy and SciPy each have their own ways to object
        raise InputError(
            f"{path}: This is not a saved model, or it is cut off or damaged ({str(error)[:200]}). "
            "Save it again with --save-model / save_model."
        ) from error


def _read[T: "Model"](archive: zipfile.ZipFile, kind: type[T]) -> T:
    from jax_ranmf.models import migrations, schema

    document = json.loads(archive.read(_DOCUMENT))
    if document.pop("format") != FORMAT:
        raise ValueError("it has another format")
    if (version := document.pop("version")) not in range(1, VERSION + 1):
        raise InputError(
            f"The model has format version {quoted(version)}, and this jax-ranmf reads versions up to "
            f"{VERSION}. Upgrade jax-ranmf."
        )
    sections = {
        section: {name: decode(value, archive) for name, value in fields.items()}
        for section, fields in document.items()
    }
    if version == 1:
        sections = migrations.from_version_1(sections)
    return schema.restore(sections, kind(**sections["parameters"]))
