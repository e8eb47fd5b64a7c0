"""`load` answers a file that is not an intact saved fit with a ValueError, in little memory."""

import copy
import hashlib
import io
import json
import pickle
import tracemalloc
import warnings
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fregre
from tests.results.kinds import fitted


def saved(kind, path, data=True):
    """The document and the other members of a fit's file."""
    fitted(kind)[0].save(path, data)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("fit.json")), members


def write(path, document, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in {"fit.json": json.dumps(document), **members}.items():
            archive.writestr(name, content)


def signed(document):
    """With the checksum that the manual defines, so that the checks behind it are reached."""
    text = json.dumps(document["fit"], sort_keys=True, separators=(",", ":"))
    return document | {"sha256": hashlib.sha256(text.encode()).hexdigest()}


def refused(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            fregre.load(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def header(shape):
    fields = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), fields)
    return buffer.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.fregre"


def test_a_file_that_was_zipped_again_still_opens(path):
    write(path, *saved("lm", path), zipfile.ZIP_DEFLATED)
    fit, new = fitted("lm")
    assert_array_equal(fregre.load(path).predict(*new), fit.predict(*new))


def test_foreign_and_truncated_files(path):
    fitted("lm")[0].save(path)
    whole = path.read_bytes()
    for content in (b"", b"y,900\n1,2\n", pickle.dumps([1]), *(whole[:n] for n in (10, 9000, -1))):
        path.write_bytes(content)
        refused(path, "not a zip archive, or has been cut short")
    with path.open("wb") as file:
        np.savez(file, x=[1])
    refused(path, "lacks fit.json")
    for document in ([], {"format": "other"}):
        write(path, document, {})
        refused(path, "another program's")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("fit.json", "[" * 100_000)
    refused(path, "not an intact file")


def test_newer_files(path):
    document, members = saved("lm", path)
    write(path, document | {"version": 3}, members)
    refused(path, "needs a newer fregre: it has format version 3")
    document["fit"]["calibration"]["model"]["kind"] = "forest"
    write(path, signed(document), members)
    refused(path, "needs a newer fregre: it has the kind 'forest'")


def test_edited_files(path):
    document, members = saved("lm", path)
    name = document["fit"]["calibration"]["model"]["coefficients"]["$array"]
    write(path, document, members | {name: npy(np.zeros(6))})
    refused(path, "changed after it was saved")
    write(path, document, {key: value for key, value in members.items() if key != name})
    refused(path, "lacks arrays/")
    document["fit"]["calibration"]["intervals"]["error"]["sd"] /= 2
    write(path, document, members)
    refused(path, "changed after it was saved")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(np.array([print], dtype=object)), "other than numbers"),
        (header((10**12,)), "does not hold the array"),
        (header((10**12, 0)), "does not hold the array"),
        (header((6,)) + bytes(40), "does not hold the array"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "version 1.0"),
        (npy(np.zeros(7)), "shape"),
    ],
    ids=["objects", "huge", "huge and empty", "short", "huge header", "other shape"],
)
def test_unsound_arrays(content, message, path):
    document, members = saved("lm", path)
    name = f"arrays/{hashlib.sha256(content).hexdigest()[:16]}.npy"
    document["fit"]["calibration"]["model"]["coefficients"] = {"$array": name}
    write(path, signed(document), members | {name: content})
    refused(path, message)


def test_files_that_would_unpack_to_too_much(path):
    document, members = saved("lm", path)
    name = next(iter(members))
    write(path, document, members | {name: bytes(40 << 20)}, zipfile.ZIP_DEFLATED)
    refused(path, "too large")
    # The same member, understating its size.
    path.write_bytes(path.read_bytes().replace(*(n.to_bytes(4, "little") for n in (40 << 20, 99))))
    refused(path, "CRC")
    write(path, document, members, zipfile.ZIP_BZIP2)
    refused(path, "another method")


def test_models_that_would_take_too_much(path):
    document, members = saved("lm", path)
    document["fit"]["calibration"]["layout"]["terms"][0]["inputs"] = [0] * 40
    write(path, signed(document), members)
    refused(path, "too many coefficients")


@pytest.mark.parametrize("name", ["eval", "np.load", "os.system", "__import__"])
def test_a_file_can_only_name_functions_of_the_table(name, path):
    document, members = saved("interaction", path)
    document["fit"]["calibration"]["reader"]["curves"][1]["tree"]["step"]["name"] = name
    write(path, signed(document), members)
    refused(path, "is not a step that this release")


def test_random_bytes_are_noticed_or_harmless(path):
    (fit, new), rng = fitted("lm"), np.random.default_rng(0)
    fit.save(path, data=False)
    whole, refusals = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(200):
        damaged = whole.copy()
        # Half of the damage falls on the zip's directory, at the end.
        places = rng.integers(rng.choice([0, len(whole) - 900]), len(whole), rng.integers(1, 4))
        damaged[places] = rng.integers(256, size=len(places))
        path.write_bytes(damaged.tobytes())
        try:
            loaded = fregre.load(path)
        except ValueError:
            refusals += 1
        else:
            assert_array_equal(loaded.predict(*new), fit.predict(*new))
    assert refusals > 120


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


@pytest.mark.parametrize(
    ("kind", "data"), [("formula", True), ("twice", True), ("auto", True), ("lm", False)]
)
def test_random_values_give_a_fit_or_a_value_error(kind, data, path):
    (original, members), rng, refusals = saved(kind, path, data), np.random.default_rng(1), 0
    junk = [None, True, -1, 0, 10**12, 1e300, "", "cv", [], [[]], {}, {"$number": "nan"}]
    for _ in range(60):
        document = copy.deepcopy(original)
        places = list(slots(document["fit"]))
        node, key = places[rng.integers(len(places))]
        values = [*junk, *({"$array": name} for name in rng.choice(list(members), 4))]
        node[key] = values[rng.integers(len(values))]
        write(path, signed(document), members)
        try:
            with warnings.catch_warnings(action="ignore"):
                assert isinstance(fregre.load(path), fregre.Fit)
        except ValueError:
            refusals += 1
    assert refusals > 10
