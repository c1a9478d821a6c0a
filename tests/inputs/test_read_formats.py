"""Files written by other libraries, read back and compared with what was written."""

import pickle
import sys

import igraph
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import as_network, read_labels

pytestmark = pytest.mark.filterwarnings("error::jax_ranmf.errors.InputWarning")

MATRIX = np.array([[0, 2.5, 0, 0], [0, 1, 3, 0], [5, 0, 0, 0], [0, 0, 0, 0]])
NAMES = ["007", "Zoë & co", "7", "alone"]
FRAME = pd.DataFrame(MATRIX, NAMES, NAMES)
GRAPH = nx.from_pandas_adjacency(FRAME, nx.DiGraph)
IGRAPH = igraph.Graph.Weighted_Adjacency(FRAME)
EDGES = pd.concat(
    [nx.to_pandas_edgelist(GRAPH), pd.DataFrame({"source": ["alone"], "target": "7", "weight": 0})]
)

NAMED = {
    "networkx.graphml": lambda path: nx.write_graphml(GRAPH, path),
    "networkx.graphml.gz": lambda path: nx.write_graphml(GRAPH, path),
    "networkx.gexf": lambda path: nx.write_gexf(GRAPH, path),
    "networkx.gml": lambda path: nx.write_gml(GRAPH, path),
    "networkx.net": lambda path: nx.write_pajek(GRAPH, path),
    "igraph.graphml": IGRAPH.write_graphml,
    "igraph.gml": IGRAPH.write_gml,
    "igraph.net": IGRAPH.write_pajek,
    "edges.parquet": EDGES.to_parquet,
    "edges.xlsx": EDGES.to_excel,
    "edges.json": lambda path: EDGES.to_json(path, orient="records"),
    "matrix.csv": FRAME.to_csv,
    "matrix.parquet": FRAME.to_parquet,
    "matrix.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
}
UNNAMED = {
    "sparse.mtx": lambda path: scipy.io.mmwrite(path, sparse.coo_array(MATRIX)),
    "dense.mtx": lambda path: scipy.io.mmwrite(path, MATRIX),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csc_array(MATRIX)),
    "dense.npz": lambda path: np.savez(path, a=MATRIX, labels=np.arange(4)),
    "dense.npy": lambda path: np.save(path, MATRIX),
    "sparse.mat": lambda path: scipy.io.savemat(path, {"A": sparse.csc_array(MATRIX), "k": 2}),
    "struct.mat": lambda path: scipy.io.savemat(
        path, {"Problem": {"A": sparse.csc_array(MATRIX), "name": "x"}}
    ),
    "dense.txt": lambda path: np.savetxt(path, MATRIX),
}
WRITERS = NAMED | UNNAMED


@pytest.mark.parametrize("name", WRITERS)
def test_round_trip_whatever_the_file_is_called(tmp_path, name):
    WRITERS[name](str(tmp_path / name))
    network = as_network((tmp_path / name).rename(tmp_path / "graph"))
    assert network.nodes.tolist() == (NAMES if name in NAMED else [i + ("mtx" in name) for i in range(4)])
    assert network.adjacency.toarray().tolist() == MATRIX.tolist()


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith((".net", ".csv"))])
def test_a_cut_off_file_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](str(path))
    path.write_bytes(path.read_bytes()[: int(0.8 * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        as_network(path)


MIXED = [[0, 5, 0], [0, 0, 1], [0, 1, 0]]
GRAPHML = """<graphml><key id="w" for="edge" attr.name="Weight" attr.type="double"><default>1</default></key>
<graph edgedefault="directed"><node id="a"/><node id="b"/><node id="c"/>
<edge id="0" source="a" target="b"><data key="w">4</data></edge><edge id="0" source="a" target="b"/>
<edge source="b" target="c" directed="false"/></graph></graphml>"""
GEXF = """<gexf xmlns="http://gexf.net/1.3" version="1.3"><graph defaultedgetype="undirected">
<nodes><node id="a"/><node id="b"/><node id="c"/></nodes><edges>
<edge source="a" target="b" type="directed" weight="4"/><edge source="a" target="b" type="directed"/>
<edge source="b" target="c"/></edges></graph></gexf>"""
PAJEK = """% a project
*Partition kinds\n*Vertices 3\n1\n1\n2\n
*Network first\n*Vertices 3\n1 "a"\n2 "b"\n3 "c"\n*Arcs\n1 2 4\n1 2\n*Edges\n2 3\n
*Vector sizes\n*Vertices 3\n1\n1\n2\n"""
GML = """graph [ directed 1 node [ id 4 label "a" ] node [ id 5 label "b" ] node [ id 6 label "c" ]
edge [ source 4 target 5 value 4 ] edge [ source 4 target 5 ]
edge [ source 5 target 6 ] edge [ source 6 target 5 ] ]"""


@pytest.mark.parametrize("text", [GRAPHML, GEXF, PAJEK, GML])
def test_mixed_directions_repeats_and_missing_weights(tmp_path, text):
    (path := tmp_path / "graph").write_text(text)
    network = as_network(path)
    assert (network.nodes.tolist(), network.adjacency.toarray().tolist()) == (["a", "b", "c"], MIXED)
    forced = as_network(path, undirected=True).adjacency.toarray()
    assert (forced[0, 1], forced[1, 0], forced[1, 2]) == (5, 5, 2 if text == GML else 1)


def test_repeated_labels_do_not_merge_nodes(tmp_path):
    (path := tmp_path / "graph.gml").write_text(GML.replace('"c"', '"b"'))
    assert as_network(path).nodes.tolist() == ["4", "5", "6"]


def test_symmetric_storage_counts_in_both_directions(tmp_path):
    (path := tmp_path / "a.mtx").write_text(
        "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n2 1 3\n2 2 1"
    )
    assert as_network(path).adjacency.toarray().tolist() == [[0, 3], [3, 1]]


def test_choosing_among_the_parts_of_a_file(tmp_path):
    scipy.io.savemat(mat := tmp_path / "two.mat", {"A": MATRIX, "B": MATRIX.T})
    with pd.ExcelWriter(book := tmp_path / "two.xlsx") as writer:
        FRAME.to_excel(writer, sheet_name="A")
        FRAME.T.to_excel(writer, sheet_name="B")
    for path in (mat, book):
        with pytest.raises(InputError, match="'A', 'B' with --select"):
            as_network(path)
        assert as_network(path, select="B").adjacency.toarray().tolist() == MATRIX.T.tolist()


def test_a_workbook_with_a_title_and_a_second_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Calls")
    for row in (["Calls"], [], ["From", "To", "Count"], [7, "007", 1e-12], [], [7.0, 8, "#DIV/0!"]):
        sheet.append(row)
    book.save(path := tmp_path / "calls.xlsx")
    with pytest.raises(InputError, match="'#DIV/0!' at row 6"):
        as_network(path)
    sheet["C6"] = 2
    book.save(path)
    network = as_network(path)
    assert (network.nodes.tolist(), network.adjacency.data.tolist()) == (["7", "007", "8"], [1e-12, 2])


def test_parquet_names_are_text(tmp_path):
    pd.DataFrame({"src": [5], "dst": [4_000_000_000]}).to_parquet(path := tmp_path / "t.parquet")
    assert as_network(path).nodes.tolist() == ["5", "4000000000"]
    pd.DataFrame({"node": ["007", "'=x"], "cluster": [1, -1], "confidence": 0.5}).to_parquet(path)
    assert read_labels(path) == {"007": "1", "'=x": "-1"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"%%MatrixMarket matrix coordinate real general\n9999999999 9999999999 1\n1 2 1\n", "limit"),
        (b"%%MatrixMarket matrix coordinate real general\n3 3 99999999999\n1 2 1\n", "limit"),
        (b"%%MatrixMarket matrix coordinate real general\n3 4 1\n1 2 1\n", "square"),
        (b"*Vertices 99999999999\n*Arcs\n1 2\n", "limit"),
        (b"*Vertices 2\n*Matrix\n0 1\n", "fewer than 2 × 2"),
        (pickle.dumps(MATRIX), "pickle"),
    ],
)
def test_refusals_before_reading(tmp_path, content, message):
    (path := tmp_path / "graph").write_bytes(content)
    with pytest.raises(InputError, match=message):
        as_network(path)


def test_arrays_of_objects_and_absurd_arrays_are_not_loaded(tmp_path):
    np.savez(path := tmp_path / "objects.npz", a=MATRIX.astype(object))
    with pytest.raises(InputError, match="Object arrays"):
        as_network(path)
    with (path := tmp_path / "huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**7,) * 2}
        )
    with pytest.raises(InputError, match="memory"):
        as_network(path)


def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch):
    (path := tmp_path / "graph.lgl").write_text("# a\nb\n")
    monkeypatch.setitem(sys.modules, "igraph", None)
    with pytest.raises(InputError, match=r'pip install igraph.*pip install "\.\[graphs\]"'):
        as_network(path)
