"""Delimited files as people save them, against edges written out by hand or by the csv module."""

import bz2
import csv
import gzip
import io
import lzma
import random
import subprocess
import sys
import zipfile
from collections import Counter

import pyarrow
import pytest

from jax_ranmf.errors import InputError, InputWarning
from jax_ranmf.inputs import as_network, read_labels

pytestmark = pytest.mark.filterwarnings("error::jax_ranmf.errors.InputWarning")

WORDS = {("ann", "bob"): 2.5, ("bob", "cy"): 1, ("cy", "ann"): 4}
NUMBERS = {("1", "2"): 2.5, ("2", "3"): 1, ("3", "1"): 4, ("3", "7"): 6}
CLEAN = "source,target,weight\nann,bob,2.5\nbob,cy,1\ncy,ann,4\n"
BODY = CLEAN.partition("\n")[2]
NUMBERED = "1 2 2.5\n2 3 1\n3 1 4\n3 7 6\n"
PAIRS = "ann,bob\nbob,cy\ncy,ann\n"


def edges_of(network):
    return {(network.nodes[i], network.nodes[j]): w for (i, j), w in network.adjacency.todok().items()}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        BODY,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n") + ",,,\n",
        CLEAN.replace("\n", "\n  \n\n"),
        *(text.replace(",", mark) for text in (CLEAN, BODY) for mark in ("\t", " ", "|", " , ", "  \t ")),
        *(text.replace(",", ";").replace(".", ",") for text in (CLEAN, BODY)),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Calls in May\n\n" + CLEAN,
        "Calls in May,,\n,,\n" + BODY,
        "Exported by,me\nDate,2024-05-01\nRows,3\n\n" + CLEAN,
        "Exported by,me\nDate,2024-05-01\n" + CLEAN.replace("source,target", "from,to"),
        "People,,Calls\n" + CLEAN,
        "People,People,Calls\n" + CLEAN.replace("source,target", "from,to"),
        "# made by hand, twice\n#really\n" + CLEAN + "# the end\n",
        "#" + CLEAN,
        "# target source weight\nbob ann 2.5\ncy bob 1\nann cy 4\n",
        "WEIGHT,To,From\n2.5,bob,ann\n1,cy,bob\n4,ann,cy\n",
        "id,dst_id,time,src_id,n_calls\n1,bob,9,ann,2.5\n2,cy,9,bob,1\n3,ann,9,cy,4\n",
        ",person,friend,count\n0,ann,bob,2.5\n1,bob,cy,1\n2,cy,ann,4\n",
        '"from","to","weight"\n"1","ann","bob",2.5\n"2","bob","cy",1\n"3","cy","ann",4\n',
        '"source", "target", "weight"\n"ann", "bob", "2.5"\n"bob", "cy", "1"\n"cy", "ann", "4"\n',
        "source,target,weight,note\nann,bob,2.5\nbob,cy,1,late\ncy,ann,4\n",
        "source,target,weight\nann,bob,2\nbob,cy,1\nsource,target,weight\ncy,ann,4\nann,bob,.5\n",
        "ann bob {'weight': 2.5, 'kind': 'a b'}\nbob cy {}\ncy ann {'weight': 4}\n",
        ",ann,bob,cy\nann,,2.5,\nbob,,,1\ncy,4,,\n",
        "who,cy,ann,bob\nann,0,0,2.5\nbob,1,0,0\ncy,0,4,0\n",
        "Calls\n\n;ann;bob;cy;\nann;0;2,5;0;\nbob;0;0;1;\ncy;4;0;0;\n",
        "ann,bob,cy\n0,2.5,0\n0,0,1\n4,0,0\n",
        "ann,0,2.5,0\nbob,0,0,1\ncy,4,0,0\n",
        "    ann bob cy\nann   0 2.5  0\nbob   0   0  1\ncy    4   0  0\n",
    ],
)
def test_one_network_saved_many_ways(save, text):
    network = as_network(save(text))
    assert edges_of(network) == WORDS
    assert network.nodes.tolist() == ["ann", "bob", "cy"]


@pytest.mark.parametrize(
    "text",
    [
        NUMBERED,
        "% asym posweighted\n% 4 4 4\n" + NUMBERED.replace("\n", " \n"),
        "#from my survey\n" + NUMBERED + "#9 9 9\n",
        "1\t2 2.5\n2 3\t1\n3 1 4 # checked\n3 7 6\n",
        NUMBERED.replace(".", ","),
        NUMBERED.replace("\n", " 1407470400\n") + "1 7 0 1407470400\n",
        "giver taker amount\n" + NUMBERED,
        "Gifts between the houses of the village\n" + NUMBERED,
    ],
)
def test_numbered_nodes(save, text):
    assert edges_of(as_network(save(text))) == NUMBERS


@pytest.mark.parametrize("header", ["", "from,to\n", "node1,node2\n", "Gene A,Gene B\n", "u,v\n"])
def test_two_columns_of_words(save, header):
    assert edges_of(as_network(save(header + PAIRS))) == dict.fromkeys(WORDS, 1)


@pytest.mark.parametrize(
    "text",
    [
        "u,v\nv,w\n",
        "user1,user2\nuser3,user4\n",
        "go,on\non,to\nfrom,to\nto,go\n",
        "a,b\nc,d\n",
        "n1,n2\nn3,n4\nn4,n5\n",
        "#python,#java\n#java,c#\n%off,#python\n",
        "ann,bob\nbob,cy\n\ncy,ann\ncy,di\ndi,ed\ned,ann\n",
        "root,1\n1,2\n2,3\n3,root\n",
        "1,2\n2,3\n",
        "0,1\n1,0\n0,2\n",
        "5,4000000000\n007,7\n-1,+1\n12345678901234567890,12345678901234567891\n",
        "1,01\n01,0\n0,00\n",
        "NA,null\nnull,nan\nnan,NA\n",
    ],
)
def test_no_edge_is_taken_for_a_header_or_comment(save, text):
    expected = {tuple(line.split(",")): 1 for line in text.split()}
    assert edges_of(as_network(save(text))) == expected


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_match_a_plain_sum(save, seed):
    rng = random.Random(seed)
    odd = [
        "007",
        "7",
        "NA",
        "null",
        "Zoë",
        "a b",
        "#tag",
        "x#y",
        "1e5",
        'a "b"',
        "a,b",
        "a;b",
        "a\nb",
        "東京",
        "=1",
    ]
    pool = odd if seed % 2 else [str(rng.randrange(10 ** rng.randint(1, 20))) for _ in range(12)]
    rows = [(rng.choice(pool), rng.choice(pool), rng.randint(1, 99) / 4) for _ in range(rng.randint(1, 400))]
    order, text = rng.sample(range(3), 3), io.StringIO()
    quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    writer = csv.writer(text, delimiter=rng.choice(",;\t "), quoting=quoting)
    writer.writerows([row[i] for i in order] for row in [("Source", "Target", "Weight"), *rows])
    expected = Counter()
    for source, target, weight in rows:
        expected[source, target] += weight

    network = as_network(save(text.getvalue()))
    assert edges_of(network) == expected
    assert network.nodes.tolist() == list(dict.fromkeys(name for row in rows for name in row[:2]))


@pytest.mark.parametrize("seed", range(20))
def test_random_bare_matrices_are_never_read_as_edges(save, seed):
    rng = random.Random(seed)
    n = rng.randint(2, 7)
    matrix = [[rng.choice([0, 1, 3]) * (i != j) for j in range(n)] for i in range(n)]
    matrix[0][1] = 2
    separator = rng.choice(",; \t")
    text = "\n".join(separator.join(map(str, row)) for row in matrix)
    assert as_network(save(text)).adjacency.toarray().tolist() == matrix


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('source,target\n" a",a\n', {}, {(" a", "a"): 1}),
        ('source\ttarget\n"Weird Al" Y\t5" disk\n', {}, {('"Weird Al" Y', '5" disk'): 1}),
        ("source,target,timestamp,id\na,b,1407470400,7\n", {}, {("a", "b"): 1}),
        (
            "Source,Target,Type\na,b,Undirected\nb,c,Directed\n",
            {},
            {("a", "b"): 1, ("b", "a"): 1, ("b", "c"): 1},
        ),
        ("% sym unweighted\n1 2\n3 3\n3 3\n", {}, {("1", "2"): 1, ("2", "1"): 1, ("3", "3"): 2}),
        ("source,target\na,b\n", {"undirected": True}, {("a", "b"): 1, ("b", "a"): 1}),
        ("source;target;weight\na;b;1.234,5\n", {}, {("a", "b"): 1234.5}),
        ("source;target;weight\na;b;1.234\n", {"decimal": ","}, {("a", "b"): 1234}),
        ('source,target,weight\na,b,"1,234.5"\n', {}, {("a", "b"): 1234.5}),
        ("a,b,-2\nb,a,3\n", {"negative": "drop"}, {("b", "a"): 3}),
        ("a,b,-2\na,b,3\n", {"negative": "absolute"}, {("a", "b"): 5}),
        ("a,b,-2\nb,a,x\n", {"weight": False}, {("a", "b"): 1, ("b", "a"): 1}),
        ("p,q,r\n3,a,b\n", {"source": "R", "target": "q", "weight": "p"}, {("b", "a"): 3}),
        ("3,a,b\n4,b,a\n", {"source": 3, "target": "2", "weight": 1}, {("b", "a"): 3, ("a", "b"): 4}),
        ("man,dog\nann,rex\n", {"header": True}, {("ann", "rex"): 1}),
        ("man,dog\nann,rex\n", {"header": False}, {("man", "dog"): 1, ("ann", "rex"): 1}),
        ("gene1,gene2\nTP53,BRCA1\n", {}, {("TP53", "BRCA1"): 1}),
        ("u,v\na,b\n", {}, {("a", "b"): 1}),
        ("source_lat,target_lat,from,to\nx,y,a,b\n", {}, {("a", "b"): 1}),
        ("boss,aide,start,end\na,b,2001,2002\n", {}, {("a", "b"): 1}),
        ('source,target\n"a\n# b",c\n# 5" disks\nc,c\n', {}, {("a\n# b", "c"): 1, ("c", "c"): 1}),
        ("0,1,2\n0,1,0\n0,0,2\n3,0,0\n", {}, {("0", "1"): 1, ("1", "2"): 2, ("2", "0"): 3}),
        ("10.0.0.1 10.0.0.2\n10.0.0.2 10.0.0.2\n", {}, {("10.0.0.1", "10.0.0.2"): 1, ("10.0.0.2",) * 2: 1}),
        ("1:2\n", {"separator": ":"}, {("1", "2"): 1}),
        (",a,b,c\na,,1,2\nd,3,,\n", {}, {("a", "b"): 1, ("a", "c"): 2, ("d", "a"): 3}),
        (",0,1\n0,0,5\n1,2,0\n", {}, {("0", "1"): 5, ("1", "0"): 2}),
        ("1,1\n2,3\n", {"layout": "matrix"}, {(0, 0): 1, (0, 1): 1, (1, 0): 2, (1, 1): 3}),
        ("1,1\n2,3\n", {"layout": "edges"}, {("1", "1"): 1, ("2", "3"): 1}),
        ("source,target\né,b\n".encode("cp1252"), {"encoding": "cp1252"}, {("é", "b"): 1}),
        ("source,target\né,b\n".encode("utf-16"), {"encoding": "utf-16"}, {("é", "b"): 1}),
    ],
)
def test_particular_files(save, text, options, expected):
    assert edges_of(as_network(save(text), **options)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a,b,1407470400\nb,c,1376539200\n",
        "a,b,2019\nb,c,2021\n",
        "".join(f"a,n{i},{i + 100}\n" for i in range(10)),
        "source,target,distance\na,b,12\n",
    ],
)
def test_numbers_that_may_not_be_weights_are_left_with_a_warning(save, text):
    with pytest.warns(InputWarning, match="--weight"):
        network = as_network(save(text))
    assert set(network.adjacency.data) == {1}
    assert "not used" in network.summary


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("# nothing\n\n", "empty"),
        ("source,target\n", "empty"),
        ("source,target,weight\na,b,0\n", "empty"),
        ("a\nb\nc\n", "one column"),
        ("# note\n\n" + CLEAN + "\ncy,bob,-1\n", r"'cy' → 'bob' \(line 8\).*--negative"),
        (CLEAN + "cy,bob,NaN\n", r"line 5.* NaN"),
        (CLEAN + "cy,bob,inf\n", r"line 5.* infinite"),
        (CLEAN + "cy,bob,\n", "line 5 is missing"),
        (CLEAN + "cy,bob,many\n", "'many' at line 5"),
        (BODY + "cy,bob,many\n", "'many' at line 4"),
        (CLEAN + "cy,,1\n", "line 5 has no target"),
        (CLEAN + "cy,bo", "line 5.*cut off"),
        (CLEAN + "cy,Bob, Jr,1\n", "4 fields at line 5"),
        ('source,target\na,"b\nc,d\n', "quote opens at line 2"),
        ('source,target\n"a,b\nc,d\n', "quote opens at line 2"),
        ("# Nodes: 9 Edges: 9\n1 2\n2 3\n3 4", "cut off"),
        ("man,dog\nann,rex\n", "--header"),
        ("from,to\nto,be\nbe,from\n", "--header"),
        (",0,1\n0,5,6\n1,6,7\n2,7,5\n", "--layout"),
        ("trip,bike,dock,stop\n1,2,a,b\n3,4,b,a\n", "--source"),
        ("source;target;weight\na;b;1.234\n", "line 2.*--decimal"),
        ("source,target,count,amount\na,b,1,2\n", "'count', 'amount'.*--weight"),
        ("0,a,b\n1,b,c\n", "--source"),
        ("2024-01-01,1,2\n2024-01-02,2,3\n", "--source"),
        ("".join(f"{i % 7} {i % 5} {i * i}\n" for i in range(30)), "only ever rise"),
        ("1,1\n2,3\n", "--layout"),
        ("0,1,0,0,1\n1,0,0,0,1\n0,0,0,1,1\n", "not square"),
        ("0,1,0\n1,0,1\n", "not square"),
        ("id1,id2,id3,id4,id5\n" + "0,1,0,0,1\n1,0,0,0,1\n" * 2, "not square"),
        ("target,weight\na,1\nb,2\n", "--source"),
        (",a,b,c\na,0,1,0\nb,0,0,1\nc,1\n", "too few cells at line 4"),
        (",a,b,c\na,0,1,0\nb,0,0,x\nc,1,0,0\n", "'x' at line 3, 'c'"),
        (",A,B\na,0,1\nb,2,0\n", "row 'a' and the column 'A'"),
        ("NaN,1,0,0,0\n" + "1,0,0,0,1\n" * 4, r"line 1.*NaN"),
        ("e,d,c,b,a,\n" + "".join(f"1,0,2,0,1,{name}\n" for name in "abcde"), "--layout"),
        (",a,b,c\n", "empty"),
        ("a b c\nb c\nc a b\n", "adjacency list"),
        (".1,.2\n.3,.4\n.5,.6\n", "not square"),
        (",a,b,b\na,0,1,0\nb,0,0,1\n", "called 'b'"),
        (",a,b,Total\na,0,1,1\nb,2,0,2\n", "Remove the totals"),
        ("source,target\né,b\n".encode("cp1252"), "line 2.*--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut off"),
    ],
)
def test_refusals_name_the_cause(save, text, message):
    with pytest.raises(InputError, match=f"edges.csv: .*{message}"):
        as_network(save(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c\na,0,1,0\nb,0,0,1\n", "may be cut off"),
        ("# Nodes: 9 Edges: 9\n1 2\n2 3\n3 4\n", "may be cut off"),
        ("source,target\na,b\n# 1 fan,b\n", "read as a comment"),
        ("13 12\n" + "".join(f"{i} {i + 1}\n" for i in range(12)), "counts nodes and edges"),
    ],
)
def test_doubts_are_said_aloud(save, text, message):
    with pytest.warns(InputWarning, match=message):
        assert message in as_network(save(text)).summary


def test_names_that_look_alike_stay_apart_and_are_mentioned(save):
    assert "'7' and '7.0' are two nodes" in as_network(save("source,target\n7,7.0\n")).summary


def zstd(data):
    return pyarrow.compress(data, "zstd", asbytes=True)


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("data/edges.csv", data)
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, zstd, zipped])
def test_compressed_standard_input(monkeypatch, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(CLEAN.encode()))))
    network = as_network("-")
    assert edges_of(network) == WORDS
    assert network.summary == (
        "standard input: 3 nodes, 3 edges; comma-separated; edges 'source' → 'target'; weights from 'weight'"
    )


def test_reading_text_imports_no_heavy_library(save):
    code = (
        "import sys; from jax_ranmf.inputs import as_network; as_network(sys.argv[1]);"
        "print(*sorted({'pandas', 'polars', 'networkx', 'igraph', 'openpyxl'} & set(sys.modules)))"
    )
    path = save(CLEAN + ",,\n")
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == ""


@pytest.mark.parametrize(
    "text",
    [
        "node\tlabel\n007\t1\nNA\t0\n=x\t1\nunknown\t\n",
        "Class;Name\n1;007\n0;NA\n1;=x\n",
        "007 1\nNA 0\n=x 1\n",
        "paper,topic\n007,1\nNA,0\n=x,1\n",
        "Id,Label,modularity_class\n007,Bond,1\nNA,Namibia,0\n=x,X,1\n",
        "node,cluster,confidence,outlier_score\n007,1,0.5,0\nNA,0,1,0\n'=x,1,1,2\n",
        '[{"node": "007", "cluster": 1, "confidence": 0.5}, {"node": "NA", "cluster": 0},'
        '{"node": "=x", "cluster": 1}]',
    ],
)
def test_labels(save, text):
    assert list(read_labels(save(text)).items()) == [("007", "1"), ("NA", "0"), ("=x", "1")]


def test_label_columns_can_be_chosen_and_conflicts_are_refused(save):
    path = save("who,age,team\nann,30,red\nbob,40,red\nann,31,red\n")
    assert read_labels(path, label="team") == {"ann": "red", "bob": "red"}
    with pytest.raises(InputError, match="--label"):
        read_labels(path)
    with pytest.raises(InputError, match=r"'ann'.*line 4"):
        read_labels(path, label="age")
