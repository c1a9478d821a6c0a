import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import optax
import pytest
import scipy.sparse as sp

from jax_ranmf import RANMF, InputError, Network, as_network, load_model, save_model
from jax_ranmf.inputs.network import name_array

VERSION_1 = Path(__file__).parent / "v1"


def ring(nodes, **fields):
    matrix = sp.csr_array(np.roll(np.eye(len(nodes)), 1, axis=1))
    return RANMF(2).fit(Network(matrix, name_array(nodes), "a ring", **fields))


def small():
    return ring("abcdef")


@pytest.mark.parametrize("name", ["communities-pinned", "flows-weighted", "paper"])
def test_version_1_opens_whole_and_still_places_and_warm_starts(name, tmp_path):
    expected, later = json.loads((VERSION_1 / f"{name}.json").read_text()), VERSION_1 / f"{name}.later.tsv"
    placed, first = expected.pop("placed"), load_model(VERSION_1 / f"{name}.ranmf")
    save_model(first, tmp_path / "again")
    for model in (first, load_model(tmp_path / "again")):
        for attribute, values in expected.items():
            if attribute in ("nodes_", "cluster_names_"):
                assert getattr(model, attribute).tolist() == values
            else:
                np.testing.assert_allclose(getattr(model, attribute), values, atol=1e-5, rtol=1e-5)
        found = model.place(later)
        same = [
            placed[node] == cluster for node, cluster in zip(found["node"], found["cluster"], strict=True)
        ]
        assert np.mean(same) >= 0.95
    warm = RANMF(3).fit(later, warm_start=first)
    old = warm.previous_labels_ >= 0
    assert np.mean(warm.labels_[old] == warm.previous_labels_[old]) > (0.7 if name == "paper" else 0.97)
    assert warm.cluster_names_.tolist() == expected["cluster_names_"]


def test_renamed_nodes_and_attributes_are_saved(tmp_path):
    model = ring(range(6), attributes={"a/b.npy": np.arange(6.0), "label": name_array("uvwxyz")})
    model.nodes_ = model.nodes_ + 1
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.nodes_.tolist() == loaded.network_.nodes.tolist() == [1, 2, 3, 4, 5, 6]
    np.testing.assert_equal(loaded.network_.attributes, model.network_.attributes)


@pytest.fixture
def saved(tmp_path):
    save_model(small(), path := tmp_path / "model.ranmf")
    return path


def replace_member(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    if name not in members:  # the array of the first field that is called so
        name = re.search(rf'"{name}": {{"array": "(.*?)"', members["model.json"].decode())[1]
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in members.items():
            archive.writestr(member, data)


def as_npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def test_keys_and_parameters_keep_their_types(tmp_path):
    keys = [
        "1",
        1,
        2.5,
        (1, ("a", None)),
        frozenset([3]),
        b"\xff",
        10**30,
        np.int32(7),
        np.str_("x"),
        "\udc80",
    ]
    model = ring(keys).set_params(gamma=0.1, random_state=None, restarts=np.int64(3))
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert type(loaded) is RANMF
    assert [(type(key), key) for key in loaded.nodes_] == [(type(key), key) for key in keys]
    assert loaded.get_params() == model.get_params()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: ring([object(), "b"]), "Cannot save nodes"),
        (lambda: small().set_params(loss=np.log1p), r"set_params\(loss="),
        (lambda: small().set_params(solver=optax.adam(0.1)), r"set_params\(solver="),
        (RANMF, "not a fitted model"),
    ],
    ids=["key", "loss", "solver", "unfitted"],
)
def test_what_cannot_be_stored_is_refused_before_writing(saved, model, message):
    before = saved.read_bytes()
    with pytest.raises(InputError, match=message):
        save_model(model(), saved)
    assert saved.read_bytes() == before


def test_cut_off_foreign_and_missing_files(saved, tmp_path):
    with pytest.raises(InputError, match="This is a saved model"):
        as_network(saved)
    np.savez(foreign := tmp_path / "arrays.npz", a=np.ones(3))
    saved.write_bytes(saved.read_bytes()[:-40])
    for path in (saved, foreign):
        with pytest.raises(InputError, match="not a saved model, or it is cut off"):
            load_model(path)
    with pytest.raises(InputError, match="Cannot open"):
        load_model(tmp_path / "missing")


def claim_absurd_size(data):
    return data.replace(b"(6,), }" + b" " * 12, b"(6000000000000,), }")


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("model.json", lambda data: json.dumps(json.loads(data) | {"version": 3}), "version 3.*Upgrade"),
        ("model.json", lambda data: data.replace(b'"strength_"', b'"__class__"'), "not a result"),
        ("labels", claim_absurd_size, "more than it holds"),
        ("labels", lambda _: as_npy(np.array([print] * 6)), "allow_pickle=False"),
        ("labels", lambda _: as_npy(np.zeros(5, int)), "does not have the shape"),
        ("indices", lambda _: as_npy(np.full(6, 99, np.int32)), "damaged"),
    ],
)
def test_altered_files(saved, member, change, message):
    replace_member(saved, member, change)
    with pytest.raises(InputError, match=message):
        load_model(saved)
