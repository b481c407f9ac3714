"""The formats in which benchmark data are published, and text as Windows saves it."""

import bz2
import gzip
import hashlib
import io
import json
import lzma
import zipfile
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from sklearn.datasets import _openml, dump_svmlight_file

import harness
from harness.datafiles import read, table

X = np.array([[1.5, 2, 0], [3.5, 0, 4], [-2, 5, 1], [7, 3, 2]])
Y = np.array([1, -1, 1, -1])
CSV = pd.DataFrame(X, columns=list("abc")).to_csv(index=False)
ARFF = """% Made in spring, summer, autumn
@RELATION\tdemo
@attribute 'a b' real
@attribute b integer
@attribute c NUMERIC
@attribute day date "yyyy-MM-dd"
@attribute remark string
@attribute class {réd,'light blue'}
@data
1.5,2,0,2024-01-02,'x, y',réd
% a remark
3.5, 0, 4, 2024-01-03, z, 'light blue'
9,?,9,2024-01-03,z,réd
-2,5,1,?,z,réd
7,3,2,2024-01-05,z,réd
"""


def zipped(content, *names):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names or ["folder/data.csv"]:
            archive.writestr(name, content)
    return file.getvalue()


def idx(array):
    return (
        bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.astype("u1").tobytes()
    )


SAVERS = {
    "npz": lambda path, **arrays: np.savez_compressed(path, **arrays),
    "mat": lambda path, **arrays: scipy.io.savemat(path, arrays, do_compression=True),
}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("name", ["T (°C)", "größe", "prix (€)", "µg/m³", "Bagenié", "£"])
@pytest.mark.slow
def test_encodings(read_text, encoding, name):
    found = read_text(CSV.replace("a", name).replace("\n", "\r\n").encode(encoding))
    assert (found.columns[0], found.X.tolist()) == (name, X.tolist())


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compressed_files(read_text, monkeypatch, compress):
    packed = compress(CSV.encode())
    assert read_text(packed).X.tolist() == X.tolist()
    with pytest.raises(ValueError, match="damaged"):
        read_text(packed[:-12])
    monkeypatch.setattr(table, "available_memory", lambda: 10**6)
    with pytest.raises(ValueError, match=r"needs over .* GB of memory"):
        read_text(compress(b"1,2\n" * 50_000))


def test_a_zip_of_several_files(read_text):
    with pytest.raises(ValueError, match=r"2 files. Choose one with --sheet: 'a.names', 'a.data'"):
        read_text(packed := zipped(CSV, "a.names", "a.data"))
    assert read_text(packed, sheet="a.data").X.tolist() == X.tolist()


def test_sheets(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "x.xlsx") as book:
        for name, values in {"One": X, "Two": 2 * X}.items():
            pd.DataFrame(values, columns=list("abc")).to_excel(book, sheet_name=name, index=False)
    assert read(path, sheet="two").X.tolist() == read(path, sheet=1).X.tolist() == (2 * X).tolist()
    with pytest.raises(ValueError, match=r"no sheet 'Three'.*'One', 'Two'"):
        read(path, sheet="Three")


@pytest.mark.parametrize("kind", SAVERS)
def test_files_of_several_arrays(tmp_path, monkeypatch, kind):
    SAVERS[kind](path := tmp_path / f"x.{kind}", X=X, y=Y, rate=0.5, names=np.array(["a", "bb", "a", "bb"]))
    assert read(path).X.tolist() == X.tolist()
    assert read(path, "y").y.tolist() == Y.tolist()
    assert read(path, "names").y.tolist() == ["a", "bb", "a", "bb"]
    assert read(path, -1).y.tolist() == X[:, -1].tolist()

    SAVERS[kind](path, train=X.T, test=X, y=Y)
    with pytest.raises(ValueError, match="Choose one with --sheet: 'train', 'test'"):
        read(path)
    with pytest.raises(ValueError, match="--transpose"):
        read(path, "y", sheet="train")
    assert read(path, "y", sheet="train", transpose=True).X.tolist() == X.tolist()

    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="damaged"):
        read(path, "y", sheet="test")
    SAVERS[kind](path, X=np.zeros((1000, 1000)))
    monkeypatch.setattr(table, "available_memory", lambda: 10**6)
    with pytest.raises(ValueError, match="GB of memory"):
        read(path)


def test_sparse_matrices_cells_and_old_matlab(tmp_path):
    scipy.sparse.save_npz(tmp_path / "x.npz", scipy.sparse.csr_array(X))
    scipy.io.savemat(tmp_path / "x.mat", {"X": scipy.sparse.csc_array(X), "k": np.array([*"abab"], object)})
    scipy.io.savemat(tmp_path / "4.mat", {"X": X}, format="4")
    scipy.io.mmwrite(tmp_path / "x.mtx", scipy.sparse.coo_array(X), comment="1 2 3\nmade up")
    (tmp_path / "x.gz").write_bytes(gzip.compress((tmp_path / "x.mtx").read_bytes()))
    (tmp_path / "bom.mtx").write_text((tmp_path / "x.mtx").read_text(), encoding="utf-8-sig")
    for name in ("x.npz", "x.mat", "x.mtx", "x.gz", "bom.mtx"):
        assert read(tmp_path / name).X.toarray().tolist() == X.tolist()
    assert read(tmp_path / "4.mat").X.tolist() == X.tolist()
    assert read(tmp_path / "x.mtx", -1).y.tolist() == X[:, -1].tolist()
    assert read(tmp_path / "x.mat", "k").y.tolist() == [*"abab"]


def test_a_sparse_file_with_an_index_out_of_range(tmp_path, read_text):
    np.savez(tmp_path / "x.npz", data=[1.0], indices=[9], indptr=[0, 1, 1], format="csc", shape=[2, 2])
    with pytest.raises(ValueError, match="damaged"):
        read(tmp_path / "x.npz")
    with pytest.raises(ValueError, match=r"Matrix Market.*Line 3"):
        read_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n9 1 1.5\n")


def test_matlab_vectors_logicals_and_structs(tmp_path):
    scipy.io.savemat(path := tmp_path / "x.mat", {"x": X[:, :1], "y": Y > 0})
    found = read(path, "y")
    assert (found.X.tolist(), found.y.dtype, found.y.tolist()) == (X[:, :1].tolist(), bool, list(Y > 0))
    scipy.io.savemat(path, {"s": {"X": X}})
    with pytest.raises(ValueError, match=r"struct 's'.*save -struct"):
        read(path)


def test_another_code_page_keeps_its_numbers(read_text):
    content = "suma;hmotnosť\n1\xa0234,5;1,25\n7\xa0234,5;2,5\n".encode("cp1250")
    assert read_text(content).X.tolist() == [[1234.5, 1.25], [7234.5, 2.5]]


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    np.savez(tmp_path / "x.npz", X=np.array([[Trap()] * 2] * 2))
    with pytest.raises(ValueError, match="Object arrays cannot be loaded"):
        read(tmp_path / "x.npz")
    assert not (tmp_path / "sprung").exists()
    np.savez(tmp_path / "x.npz", X=X, about={"trap": Trap()})
    assert read(tmp_path / "x.npz").X.tolist() == X.tolist()
    assert not (tmp_path / "sprung").exists()


def test_arff(read_text):
    found = read_text(ARFF, "class", missing="drop")
    assert (found.X.tolist(), found.columns) == (X.tolist(), ["a b", "b", "c"])
    assert found.y.tolist() == ["réd", "light blue", "réd", "réd"]
    assert read_text(ARFF, supervised=True, missing="drop").targets == ["class"]
    sparse = "@relation r\n@attribute a integer\n@attribute b real\n@data\n{0 1.5}\n{1 4}\n"
    assert read_text(sparse).X.tolist() == [[1.5, 0], [0, 4]]
    with pytest.raises(ValueError, match=r"ARFF.*line 7"):
        read_text(sparse + "1,2,3\n")


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm(read_text, zero_based):
    dump_svmlight_file(X, Y, file := io.BytesIO(), zero_based=zero_based, comment="made up")
    assert read_text(file.getvalue()).X.toarray().tolist() == X.tolist()
    found = read_text(bz2.compress(file.getvalue()), "label")
    assert (found.X.toarray().tolist(), found.y.tolist(), found.classes) == (X.tolist(), Y.tolist(), True)
    assert not read_text("0.5 1:2\n1.5 2:3\n", "label").classes
    with pytest.raises(ValueError, match=r"about 400.00 GB"):
        read_text("1 1:1 2000000000:1\n" * 1000)


def test_idx_images_and_their_labels(tmp_path):
    images, labels = np.arange(24).reshape(4, 2, 3), np.array([7, 0, 7, 3])
    (path := tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images)))
    assert read(path).X.tolist() == images.reshape(4, 6).tolist()
    with pytest.raises(ValueError, match="labels was not found"):
        read(path, "label")
    (other := tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(labels)))
    for target in ("label", other.name, str(other)):
        assert read(path, target).y.tolist() == labels.tolist()
    assert harness.Data(path, hidden=2).contents.splits.train.y.labels.tolist() == [0, 3, 7]
    with pytest.raises(ValueError, match="file of images as --data"):
        read(other)
    path.write_bytes(idx(images)[:-1])
    with pytest.raises(ValueError, match="cut short"):
        read(path)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_openml_through_a_stand_in(tmp_path, monkeypatch, is_sparse):
    rows = [[*row, f"c{label}"] for row, label in zip(X, Y, strict=True)]
    lines = [",".join(f"{i} {x}" if is_sparse else str(x) for i, x in enumerate(row)) for row in rows]
    content = "@relation r\n" + "".join(f"@attribute {name} real\n" for name in "abc")
    content += "@attribute kind {c1,c-1}\n@data\n" + "".join(
        f"{{{x}}}\n" if is_sparse else f"{x}\n" for x in lines
    )
    about = {"name": "r", "version": "1", "status": "active", "description": "", "file_id": "7"}
    about |= {"format": "Sparse_ARFF" if is_sparse else "ARFF", "url": "https://stand-in.invalid/download/7"}
    about |= {"md5_checksum": hashlib.md5(content.encode()).hexdigest()}
    flags = dict.fromkeys(["is_target", "is_ignore", "is_row_identifier"], "false")
    features = [
        {"index": str(i), "name": name, "data_type": "numeric", "number_of_missing_values": "0", **flags}
        for i, name in enumerate([*"abc", "kind"])
    ]
    features[-1] |= {"data_type": "nominal", "is_target": "true"}
    answers = {
        "data/7": json.dumps({"data_set_description": about}),
        "features/7": json.dumps({"data_features": {"feature": features}}),
        "qualities/7": "{}",
        "download/7": content,
    }

    def urlopen(request):
        if (key := "/".join(request.full_url.split("/")[-2:])) not in answers:
            raise URLError("no answer")
        response = io.BytesIO(answers[key].encode())
        response.info = dict
        return response

    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr(_openml, "urlopen", urlopen)
    monkeypatch.setattr(_openml.time, "sleep", lambda seconds: None)
    found = read("openml:7")
    assert (found.X.tolist(), found.y) == (X.tolist(), None)
    answers.clear()  # from here on, the cache answers
    assert read("openml:7", "kind").y.tolist() == ["c1", "c-1", "c1", "c-1"]
    assert harness.Data("openml:7", hidden=2).column == "kind"
    with pytest.warns(UserWarning, match="network error"), pytest.raises(ValueError, match="did not give"):
        read("openml:8")
    with pytest.raises(ValueError, match="number"):
        read("openml:mnist")


@pytest.mark.parametrize("compress", [gzip.compress, zipped])
@pytest.mark.slow
def test_the_expanded_size_is_estimated_from_the_start(read_text, monkeypatch, compress):
    checks = []
    monkeypatch.setattr(harness.datafiles, "_SAMPLE", 1 << 20)
    monkeypatch.setattr(table, "available_memory", lambda: checks.append(1) or 3 * 10**8)
    rows = "".join(f"{i},{i % 7}\n" for i in range(20_000)).encode()  # packs to many of gzip's buffers
    with pytest.raises(ValueError, match="GB of memory"):
        read_text(compress(rows * 260))
    assert len(checks) <= 2


def test_a_file_that_expands_thousands_of_times(read_text, monkeypatch):
    monkeypatch.setattr(harness.datafiles, "_SAMPLE", 1 << 20)
    with pytest.raises(ValueError, match="2,000-fold"):
        read_text(bz2.compress(bytes(1 << 20)) * 10)


def test_arff_as_other_programs_write_it(read_text):
    head = (
        "@relation two words\n\n@attribute a real [0, 9]\n@attribute b\tNUMERIC % cm\n@attribute s string\n"
    )
    head += "@attribute k{x,y} % the class\n@data\n"
    found = read_text(head + "1.5,2,'12',x\n4,3,'7',y\n", "k")
    assert (found.X.tolist(), found.y.tolist()) == ([[1.5, 2], [4, 3]], ["x", "y"])
    for row, message in (("1,z,s,x", "line 8"), ("1,2,s,5%s", "ARFF")):
        with pytest.raises(ValueError, match=message):
            read_text(f"{head}{row}\n")


def test_times_of_day_are_not_libsvm(read_text):
    assert read_text("3.5\t10:30\n2.5\t11:45\n7.5\t09:15\n").X.tolist() == [[3.5], [2.5], [7.5]]
    assert read_text("1 2:30\n2 1:45.5\n").X.toarray().tolist() == [[0, 30], [45.5, 0]]
