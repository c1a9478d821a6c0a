"""What other programs write becomes the right graph, or is refused for its true cause."""

import io
import re
import zipfile
from decimal import Decimal

import igraph
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from jax_ranmf.errors import InputError, InputWarning
from jax_ranmf.inputs import as_network

pytestmark = pytest.mark.filterwarnings("error::jax_ranmf.errors.InputWarning")

RING = [(i, (i + step) % 9) for i in range(9) for step in (1, 2, 4)]
RELATIONS = '*Vertices 3\n1 "a"\n2 "b"\n3 "c"\n*Arcs :1 "likes"\n1 2 1\n*Arcs :2 "dislikes"\n2 3 1\n1 2 4\n'
GEXF = '<gexf xmlns="http://www.gexf.net/1.3"><graph defaultedgetype="directed" {}</graph></gexf>'
AB = '<nodes><node id="a"/><node id="b"/></nodes>'


def rows(pattern):
    return "".join(pattern.format(a=a, b=b, i=i, w=i % 3 + 1) + "\n" for i, (a, b) in enumerate(RING))


def listing(data, **options):
    """The edges as "a>b:2 b>c:1", sorted."""
    network = as_network(data, **options)
    edges = network.adjacency.todok().items()
    return " ".join(sorted(f"{network.nodes[i]}>{network.nodes[j]}:{w:g}" for (i, j), w in edges))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (
            "a b {'count': 7}\nb c {'count': np.int64(9), 'x': {'count': 1}}\nc a {}\n",
            {},
            "a>b:7 b>c:9 c>a:1",
        ),
        ("a b,c,{'km': 7, 'weight': 2}\n", {"weight": "km"}, "a b>c:7"),
        ("source,target,0\na,b,3\nb,c,1\n", {}, "a>b:3 b>c:1"),
        ("who,whom,0\n5,6,3\n6,7,1\n", {}, "5>6:3 6>7:1"),
        (",0,1,2\n0,ann,bob,3\n1,bob,cy,1\n", {}, "ann>bob:3 bob>cy:1"),
        ("0,1\nann,bob\nbob,cy\n", {}, "ann>bob:1 bob>cy:1"),
        ("1 2\n1 3\n2 3 0.5\n", {"weight": False}, "1>2:1 1>3:1 2>3:1"),
        (":START_ID,task,:END_ID,n:int,:TYPE\na,x,b,2,KNOWS\n", {}, "a>b:2"),
        (":START_ID,:END_ID,:TYPE\na,b,LIKES\nb,c,HATES\n", {"select": "HATES"}, "b>c:1"),
        ("a b c\nb c\nc\n", {"format": "adjlist"}, "a>b:1 a>c:1 b>c:1"),
        ("a;b;c\nb;c;\n", {"format": "adjlist"}, "a>b:1 a>c:1 b>c:1"),
        ("# a\nb 2\nc\n# b\nc 3\n", {}, "a>b:2 a>c:1 b>c:3"),
        ("# one\n1 2\n# two\n2 3\n", {}, "1>2:1 2>3:1"),
        ("# by hand\n*Vertices 3\n*Arcs 1\n1 2 c Blue\n*Links\n2 3 4\n", {}, "1>2:1 2>3:4"),
        ('*Vertices\n0 "a" 0.5\n7 "b" 0.5\n*Links\n# source target weight\n0 7 2\n', {}, "a>b:2"),
        ("*Vertices 3\n*Arcslist\n1 2 3\n*Edgeslist\n2 3\n", {}, "1>2:1 1>3:1 2>3:1 3>2:1"),
        (RELATIONS, {"select": "2"}, "a>b:4 b>c:1"),
        (RELATIONS, {"select": "likes"}, "a>b:1"),
        (RELATIONS, {"select": "likes,dislikes"}, "a>b:5 b>c:1"),
        ("graph [ directed 1 node [ id ann ] node [ id bo ] edge [ source ann target bo ] ]", {}, "ann>bo:1"),
        (
            "graph [ node [ id 1 ] node [ id 2 ] edge [ source 1 target 2 value 2.5 directed 1 ] ]",
            {},
            "1>2:2.5",
        ),
        (
            '<graphml><key id="w" for="all" attr.name="weight" attr.type="double"><default>5</default></key>'
            '<key id="p" for="node" attr.name="pos" attr.type="vector_float"/><graph edgedefault="directed">'
            '<node id="a"><data key="p">1, 2</data></node><node id="g"><graph edgedefault="undirected">'
            '<node id="b"/><node id="c"/><edge source="b" target="c"/></graph></node>'
            '<edge source="a" target="b"><data key="w">0x1.8p+1</data></edge></graph></graphml>',
            {},
            "a>b:3 b>c:5 c>b:5",
        ),
        (
            GEXF.format(
                f'timeformat="dateTime">{AB}<edges><edge source="a" target="b" start="2020-01-01T00:00:00" '
                'type="mutual"/></edges>'
            ),
            {},
            "a>b:1 b>a:1",
        ),
        (
            GEXF.format(
                '><attributes class="edge" mode="dynamic"><attribute id="weight" title="Weight" '
                f'type="double"/></attributes>{AB}<edges><edge source="a" target="b"><attvalues>'
                '<attvalue for="weight" '
                'value="50" start="1"/><attvalue for="weight" value="2" start="2"/></attvalues></edge>'
                '<edge source="b" target="a" weight="3"/></edges>'
            ),
            {},
            "a>b:52 b>a:3",
        ),
        (
            '{"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 0, "target": 1, "value": 3}]}',
            {},
            "a>b:3",
        ),
        (
            '{"nodes": [{"id": 1}, {"id": 0}], "links": [{"source": {"id": 0}, "target": {"id": 1}}]}',
            {},
            "0>1:1",
        ),
        (
            '{"directed": false, "nodes": [{"id": 5}, {"id": 6}], "edges": [{"source": 5, "target": 6.0}]}',
            {},
            "5>6:1 6>5:1",
        ),
        (
            '[{"data": {"id": "a"}}, {"data": {"id": "b"}}, {"data": {"source": "a", "target": "b"}}]',
            {},
            "a>b:1",
        ),
        (
            '{"elements": {"nodes": [{"data": {"id": "1", "SUID": 1, "name": "a"}}, {"data": {"id": "2", '
            '"SUID": 2, "name": "b"}}], "edges": [{"data": {"id": "3", "source": "1", "target": "2"}}]}}',
            {},
            "a>b:1",
        ),
        ('{"source": 1, "target": 2.0}\n\n{"source": 2, "target": 1}\n', {}, "1>2:1 2>1:1"),
        ("source,target\nNA,None\n12,12.0\nAll,All\n", {}, "12>12.0:1 All>All:1 NA>None:1"),
    ],
)
def test_read(save, text, options, expected):
    assert listing(save(text), **options) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("digraph G {\n a -> b;\n}\n", "DOT.*gv2gml"),
        ("nodedef>name VARCHAR\n0\nedgedef>node1,node2\n0,0\n", "GDF.*Gephi"),
        ("1 a\n2 b\n#\n1 2\n", "TGF"),
        ("DL N=2\nDATA:\n0 1\n1 0\n", "UCINET DL"),
        ("| source | target |\n|:--|:--|\n| a | b |\n", "Markdown"),
        ("a: b\nb: c\nc: a\n", "adjacency list"),
        ("(1, 2)\n(2, 3)\n(3, 1)\n", "tuples"),
        ("# v2.8\n# path flow name node_id\n1:1 0.5 a 1\n", "result of Infomap"),
        ("*Intra\n1 1 2 1\n2 1 2 1\n", r"\*Intra is not read"),
        ("*Vertices 2\n*Arcs\n1 3\n", "vertex 3"),
        (RELATIONS, "'1: likes', '2: dislikes'.*--select"),
        (
            GEXF.format(
                f'>{AB}<edges><edge source="a" target="b" kind="x"/>'
                '<edge source="a" target="b" kind="y"/></edges>'
            ),
            "--select",
        ),
        ("graph [ node [ id 1 label two words ] ]", "'words' at line 1.*quotes"),
        ("1 2 3 4\n2 3 4\n3 1 4\n4 1 2 5\n5 1 2\n", "adjacency list"),
        ("1 2 3\n2 3 4\n3 4 1\n4 1 2\n5 1 2\n6 5 3\n", "adjacency list"),
        (rows("{a}\tpp\t{b}"), "column 3.*SIF"),
        (rows("{i},{a},{b}"), "column 3 look like nodes"),
        (rows("14000000{i:02} {a} {b}"), "column 3 look like nodes"),
        (rows("user{a},likes,film{b}"), "--source"),
        ("id,parent,name\n" + rows("{a},{b},x{i}"), "'id' look like nodes"),
        ("from,to\nann,bob\nbob,Smith, Jr\ncy,ann\n", "3 fields at line 3"),
        ("1 2\n1 3\n2 3 0.5\n", "weight at line 1 is missing"),
        ("who,whom,0\nann,bob,2\nbob,cy,1\n", "--header"),
        ("source,target,data\na,b,{'weight': 2}\n", "inside the records of 'data'"),
        ('{"nodes": [{"id": "a"}, {}], "links": [{"source": "a", "target": "a"}]}', "no id"),
        ("Id,Label\n1,Ann\n2,Bob\n", "describe nodes"),
        ("source\ttarget\na\tb\nb\t\\N\n", r"\\N at line 3"),
        ("1,2\n2,3\n#N/A,3\n3,4\n", "#N/A at line 3"),
        ("source,target,count\na,b,#DIV/0!\n", "#DIV/0!.*line 2"),
        ("source,a,b,c,All\na,0,1,0,1\nb,0,0,1,1\nc,1,0,0,1\nAll,1,1,1,3\n", "'All' holds totals"),
        (",a,b,c,Σ\na,0,1,0,1\nb,0,0,1,1\nc,1,2,0,3\n", "'Σ' holds totals"),
        ("source,target,weight\na,b,1\nb,c,2\nTotal,all,3\n", "totals"),
        ("userId,11,12,13\n1,0,1,2\n2,1,0,0\n3,1,1,0\n4,1,1,0\n", "--layout matrix"),
        ('[{"source": "a", "target": null}]', "no target"),
        ('[{"source": "a", "target": ["b", "c"]}]', "lists or records in 'target'"),
        ('{"nodes": [{"id": 1}, {"id": 1}], "links": [{"source": 1, "target": 1}]}', "More than one node"),
    ],
)
def test_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        as_network(save(text))


@pytest.mark.parametrize("ending", ["sif", "SIF.gz", "tgf", "dot", "gdf", "dl"])
def test_an_ending_decides_what_the_lines_leave_open(save, ending):
    with pytest.raises(InputError, match=f"(?i)This is .*{ending[:2]}"):
        as_network(save("1 2\n2 3\n", f"graph.{ending}"))


def test_named_ends_leave_the_weight_to_be_named_too(save):
    path = save("Q,17,a,500,b\nR,42,b,501,a\n")
    with pytest.warns(InputWarning, match="column 2, column 4 are not used"):
        assert listing(path, source=3, target=5) == "a>b:1 b>a:1"
    assert listing(path, source=3, target=5, weight=2) == "a>b:17 b>a:42"
    assert "not used: column 1, column 4" in as_network(path, source=3, target=5, weight=2).summary


@pytest.mark.parametrize("stored", [b"<v />", b"<v>0</v>"])
def test_formulas_need_their_stored_values(save, stored):
    book = openpyxl.Workbook()
    for row in (["source", "target", "weight"], ["a", "b", "=1+1"]):
        book.active.append(row)
    book.save(original := io.BytesIO())

    def storing(value):
        with zipfile.ZipFile(original) as old, zipfile.ZipFile(changed := io.BytesIO(), "w") as new:
            for name in old.namelist():
                new.writestr(name, re.sub(rb"</f><v ?/>|</f><v></v>", b"</f>" + value, old.read(name)))
        return save(changed.getvalue())

    with pytest.raises(InputError, match="row 2 is a formula with no stored value"):
        as_network(storing(stored))
    assert listing(storing(stored), weight=False) == "a>b:1"
    assert listing(storing(b"<v>2</v>")) == "a>b:2"


FRAME = pd.DataFrame({"source": [1, 2, 3], "target": [2, 3, 1], "weight": [4.0, 5, 6]})
PIVOT = FRAME.pivot(index="source", columns="target", values="weight")


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.astype({"target": str}),
        FRAME.astype({"target": float}),
        FRAME.astype({"source": "uint8", "target": "float32"}),
        FRAME.astype(object),
        FRAME.astype(str).astype(pd.ArrowDtype(pa.large_string())),
        FRAME.assign(source=[Decimal(1), Decimal(2), Decimal(3)]),
        FRAME.drop(columns="source").set_index(pd.RangeIndex(1, 4, name="source")),
        FRAME.set_index("source", drop=False),
        PIVOT,
        PIVOT.convert_dtypes(),
        PIVOT.rename(columns=str),
        PIVOT.rename_axis(index=None, columns=None).set_axis(pd.RangeIndex(1, 4)),
    ],
)
def test_a_frame_and_its_files_agree(tmp_path, frame):
    frame.to_parquet(tmp_path / "parquet")
    frame.to_feather(tmp_path / "feather")
    for data in (frame, pa.Table.from_pandas(frame), tmp_path / "parquet", tmp_path / "feather"):
        assert listing(data) == "1>2:4 2>3:5 3>1:6"


def test_frames_that_no_file_holds():
    for frame in (
        FRAME.astype(pd.SparseDtype(int)),
        PIVOT.astype(pd.SparseDtype(float)),
        PIVOT.fillna(0).astype(pd.SparseDtype(float, 0)),
        FRAME.pivot(index="source", columns="target"),
        pl.from_pandas(FRAME).cast({"target": pl.String}),
    ):
        assert listing(frame) == "1>2:4 2>3:5 3>1:6"


def test_an_index_that_names_no_nodes_changes_nothing(tmp_path):
    numbered = pd.concat([FRAME, FRAME]).set_axis(["0", "1", "2"], axis=1).reset_index(drop=True)
    assert listing(numbered) == "1>2:8 2>3:10 3>1:12"
    assert listing(FRAME.set_axis(list("xyz")), source=2, target=1) == "1>3:6 2>1:4 3>2:5"
    numbered[1:].set_axis(list("abc"), axis=1).to_parquet(tmp_path / "part")
    assert listing(tmp_path / "part", source=1, target=2, weight=3) == "1>2:4 2>3:10 3>1:12"


def test_an_edge_attribute_called_type_is_no_direction(tmp_path):
    nx.write_gexf(nx.DiGraph([("a", "b", {"type": "friend"})]), tmp_path / "gexf")
    assert listing(tmp_path / "gexf") == "a>b:1"


def test_long_ids_stored_as_floats(tmp_path):
    ids = [447700900001, 447700900002]
    pd.DataFrame({"source": ids, "target": np.array(ids[::-1], float)}).to_parquet(tmp_path / "t")
    assert as_network(tmp_path / "t").nodes.tolist() == list(map(str, ids))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.crosstab(FRAME.source, FRAME.target, margins=True), "totals"),
        (PIVOT.reindex([1, 2, 3, np.nan]), "has no name"),
        (FRAME.assign(target=[2.0**60, 1, 2]), "lost digits"),
        (pl.from_pandas(FRAME).cast(pl.Int128), "type that cannot be read"),
        (nx.from_pandas_edgelist(FRAME.assign(target=[2, np.nan, 1])), "missing value"),
    ],
)
def test_objects_that_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        as_network(data)


def test_a_folder_keeps_its_keys_exact_and_holds_only_parquet(tmp_path):
    pd.DataFrame({"source": ["007", "a/b"], "target": "7"}).to_parquet(tmp_path, partition_cols=["source"])
    (tmp_path / "_SUCCESS").touch()
    assert listing(tmp_path) == "007>7:1 a/b>7:1"
    (tmp_path / "more.csv").write_text("a,b\n")
    with pytest.raises(InputError, match=r"more\.csv in it is not Parquet"):
        as_network(tmp_path)


def typed(attributes):
    return {name: (values.dtype.kind, str(values.tolist())) for name, values in attributes.items()}


def test_attributes_keep_their_types(tmp_path):
    graph = nx.DiGraph([("a", "b")])
    graph.add_node("a", age=3, size=1.5, member=True, team="red", rank=1)
    graph.add_node("b", age=4, size=2, member=False)
    expected = {
        "age": ("i", "[3, 4]"),
        "size": ("f", "[1.5, 2.0]"),
        "member": ("b", "[True, False]"),
        "team": ("O", "['red', None]"),
        "rank": ("f", "[1.0, nan]"),
    }
    nx.write_graphml(graph, tmp_path / "graphml")
    uniform_types = graph.copy()
    uniform_types.nodes["b"]["size"] = 2.0  # networkx's GEXF writer requires one type for each attribute
    nx.write_gexf(uniform_types, tmp_path / "gexf")
    for data in (graph, igraph.Graph.from_networkx(graph), tmp_path / "graphml", tmp_path / "gexf"):
        assert typed(as_network(data).attributes).items() >= expected.items()


def test_a_drawing_and_a_clash_of_names_lose_nothing(save):
    text = GEXF.format(
        'xmlns:viz="viz"><attributes class="node"><attribute id="0" title="size" type="string"/></attributes>'
        '<nodes><node id="a" label="Ann"><viz:size value="2"/><viz:position x="1" y="-1"/>'
        '<viz:color hex="#ff0010"/><attvalues><attvalue for="0" value="XL"/></attvalues></node></nodes>'
        '<edges><edge source="a" target="a"/></edges>'
    )
    found = {name: values[0] for name, values in as_network(save(text)).attributes.items()}
    assert found == {"label": "Ann", "size": 2, "x": 1, "y": -1, "r": 255, "g": 0, "b": 16, "size_2": "XL"}


def test_a_pajek_project_gives_its_partitions(save):
    text = '*Network n\n*Vertices 2\n1 "a" 0.1 0.2\n2 "b" 0.3 0.4\n*Arcs\n1 2\n'
    text += "*Partition kind\n*Vertices 2\n5\n6\n"
    found = {name: values.tolist() for name, values in as_network(save(text)).attributes.items()}
    assert found == {"label": ["a", "b"], "x": [0.1, 0.3], "y": [0.2, 0.4], "kind": [5, 6]}
