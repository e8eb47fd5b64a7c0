"""read_curves on small files that the tests write themselves."""

import struct

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fregre import read_curves
from fregre.curves.reading import files
from fregre.curves.reading.files import read_batch, read_plain_table

GRID = [900.5, 950.5, 1000.5, 1050.5]
VALUES = [0.5, -0.25, 1.125, 0.75]
COLUMNS = "".join(f"{x},{y}\n" for x, y in zip(GRID, VALUES, strict=True))
WIDE = "Sample,fat,900,902.5,905\n007,12.5,0.5,0.6,0.8\n010,NA,0.25,0.3,1.125\n"
ABSORBANCE, TRANSMITTANCE, SAMPLE, BACKGROUND = (3, 4), (3, 5), (1, 1), (2, 1)


@pytest.fixture
def write(tmp_path):
    def written(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return written


def european(text):
    return text.replace(",", ";").replace(".", ",")


def opus(*blocks, first=4000.0):
    """An OPUS file of (kind, values) blocks, each followed by its status block."""
    parts = []
    for (channel, kind), values in blocks:
        status = b"NPT\0" + struct.pack("<2hi", 0, 2, len(values))
        numbers = {"FXV": first, "LXV": 3400, "CSF": 1, "MNY": min(values), "MXY": max(values)}
        for key, number in numbers.items():
            status += key.encode() + struct.pack("<x2hd", 1, 4, number)
        status += b"DXU\0" + struct.pack("<2h", 3, 2) + b"WN\0\0END\0\0\0\0\0"
        code = 3 | channel << 2 | kind << 10
        parts += [(code, np.array(values, "<f4").tobytes()), (code | 16, status)]
    start, directory = 24 + 12 * len(parts), b""
    for code, content in parts:
        directory += struct.pack("<3i", code, len(content) // 4, start)
        start += len(content)
    header = b"\n\n\xfe\xfe" + struct.pack("<d3i", 920622.0, 24, len(parts), len(parts))
    return header + directory + b"".join(content for _, content in parts)


def spc(flags, exponent, subfile_exponents, version=0x4B):
    """An SPC file whose subfiles all hold the fractions 1/4, 1/8 and 1/16."""
    count = len(subfile_exponents)
    header = struct.pack("<3BbI2dI2B", flags, version, 0, exponent, 3, 200, 400, count, 3, 2)
    values = struct.pack("<3i", 2**30, 2**29, 2**28)
    subfiles = [struct.pack("<Bb30x", 0, each) + values for each in subfile_exponents]
    return header.ljust(512, b"\0") + b"".join(subfiles)


def jcamp(data="100 2 4 6 8 $$ a comment", title="first", unit="ABSORBANCE"):
    return (
        f"##TITLE={title}\n##JCAMP-DX=4.24\n##XUNITS=1/CM\n##YUNITS={unit}\n##YFACTOR=0.5\n"
        f"##FIRSTX=100\n##LASTX=103\n##NPOINTS=4\n##XYDATA=(X++(Y..Y))\n{data}\n##END=\n"
    )


def test_opus_counters_are_replicates_and_other_files_are_skipped(write, tmp_path):
    for name in ("soil10.0", "soil2.001", "soil2.0"):
        write(name, opus((ABSORBANCE, VALUES)))
    for name in ("._soil2.0", "~$lab.xlsx", "photo.png", "log.txt"):
        write(name, "not a scan")
    write("lab.csv", "Sample,clay\nsoil2,3\nsoil10,4\n")
    scans = read_curves(tmp_path)
    assert scans.id.tolist() == ["soil2", "soil2", "soil10"]
    assert_array_equal(scans.argvals, [4000, 3800, 3600, 3400])
    assert_array_equal(scans.data, [VALUES] * 3)
    assert (scans.names["xlab"], scans.names["ylab"]) == ("Wavenumber (cm⁻¹)", "Absorbance")
    assert read_curves(tmp_path / "*.0", id=r"soil(\d+)").id.tolist() == ["2", "10"]


def test_opus_gives_the_last_absorbance_block(write):
    other = [1, 2, 3, 4]
    blocks = [(ABSORBANCE, other), (ABSORBANCE, VALUES), (SAMPLE, other), (BACKGROUND, other)]
    assert_array_equal(read_curves(write("a.0", opus(*blocks))).data, [VALUES])


def test_spc_scales_as_the_specification_says(write):
    single = read_curves(write("one.spc", spc(0, 3, [0])))
    assert_array_equal(single.data, [[2, 1, 0.5]])
    several = read_curves(write("two.SPC", spc(4, 3, [2, 4])))
    assert_array_equal(several.data, [[1, 0.5, 0.25], [4, 2, 1]])
    assert_array_equal(several.argvals, [200, 300, 400])
    assert several.id.tolist() == ["two_1", "two_2"]
    assert several.names["xlab"] == "Wavelength (nm)"


def test_jcamp_reads_every_block_plain_or_compressed(write):
    scans = read_curves(write("a.jdx", jcamp() + jcamp("100 BKK\n102 FK\n103 H", "007")))
    assert_array_equal(scans.data, [[1, 2, 3, 4]] * 2)
    assert_array_equal(scans.argvals, [100, 101, 102, 103])
    assert scans.id.tolist() == ["first", "007"]


@pytest.mark.parametrize(
    "text",
    [
        COLUMNS,
        "\ufeff" + COLUMNS.replace("\n", "\r\n\r\n"),
        european(COLUMNS),
        european(COLUMNS).replace(";", "  "),
        european(COLUMNS).replace(";", "\t").replace("1000,5", "1.000,5"),
        COLUMNS.replace(",", ",\t").replace("-", "−"),
        "Date: 1 May, 2024\nPixels,4\n>>>Begin<<<\n" + COLUMNS + ">>>End<<<\n",
        b"Temperature: 20 \xb0C\n" + COLUMNS.encode(),
        "Abs,nm\n" + "".join(f"{y},{x}\n" for x, y in zip(GRID, VALUES, strict=True)),
        "Wavelength,Abs,Remark\nnm,,\n" + COLUMNS.replace("\n", ",checked\n"),
    ],
)
def test_two_columns_as_people_save_them(write, text):
    scan = read_curves(write("leaf 01.txt", text))
    assert_array_equal([scan.argvals, scan.data[0]], [GRID, VALUES])
    assert scan.id.tolist() == ["leaf 01"]


def test_a_column_for_each_sample(write):
    scans = read_curves(write("a.csv", "Wavelength (nm),A,B\n" + COLUMNS.replace("\n", ",2\n")))
    assert_array_equal(scans.data, [VALUES, [2] * 4])
    assert scans.id.tolist() == ["A", "B"]


@pytest.mark.parametrize(
    "text",
    [
        WIDE,
        european(WIDE).replace(";", " ; "),
        "\ufeffsep=;\n" + european(WIDE) + ";;;;\n",
        "Wheat 2024,,,,\nOperator,Ann,,,\n,,,,\n" + WIDE.replace("\n", ",\n\n"),
        WIDE.replace("\n007", "\n,%,,,\n007").replace(",", "\t"),
    ],
)
def test_a_wide_table_as_people_save_it(write, text):
    scans = read_curves(write("a.csv", text))
    assert_array_equal(scans.data, [[0.5, 0.6, 0.8], [0.25, 0.3, 1.125]])
    assert_array_equal(scans.argvals, [900, 902.5, 905])
    assert scans.id.tolist() == ["007", "010"]
    assert_array_equal(scans.metadata["fat"], [12.5, np.nan])


def test_a_workbook_with_a_cover_sheet_and_units_in_the_corner(tmp_path):
    rows = [
        ["Wheat", *[""] * 4],
        [""] * 5,
        ["nm / absorbance", *GRID],
        ["007", *VALUES],
        ["K2", *VALUES],
    ]
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame([["Exported"]]).to_excel(book, sheet_name="a", header=False, index=False)
        pd.DataFrame(rows).to_excel(book, sheet_name="b", header=False, index=False, startcol=1)
    scans = read_curves(tmp_path / "a.xlsx")
    assert_array_equal(scans.data, [VALUES] * 2)
    assert scans.id.tolist() == ["007", "K2"]
    assert (scans.names["xlab"], scans.names["ylab"]) == ("Wavelength (nm)", "Absorbance")


def test_an_id_column_is_never_read_as_floats(write):
    path = write("a.csv", "fat,plot,1,2,3\n1.5,1.10,5,6,9\n2.5,1.1,4,8,7\n3,12E3,4,5,7\n")
    assert read_curves(path, id="plot").id.tolist() == ["1.10", "1.1", "12E3"]
    with pytest.raises(ValueError, match="id='field' is neither a column"):
        read_curves(path, id="field")


def test_a_long_table(write):
    rows = [f"{name},{x},{x * k}\n" for k, name in enumerate("ab", 1) for x in (1, 2, 3)]
    scans = read_curves(write("a.csv", "leaf,t,value\n" + "".join(rows)), id="leaf")
    assert_array_equal(scans.data, [[1, 2, 3], [2, 4, 6]])
    assert scans.id.tolist() == ["a", "b"]


def test_tables_of_replicates_beside_their_reference_values(write, tmp_path):
    write("rep1.csv", " ;908.12345;914.29435;920.48871\n100  ;1;2;4\n101  ;2;3;7\n")
    write("rep2.csv", " ;920.4887;914.2944;908.1235\n101  ;7;3;2\n100  ;4;2;1\n")
    lab = write("lab.csv", "Sample;CP\n100;7,5\n101;NA \n102;3\n")
    scans = read_curves(tmp_path)
    assert scans.id.tolist() == ["100", "101", "101", "100"]
    assert_array_equal(scans.data, [[1, 2, 4], [2, 3, 7], [2, 3, 7], [1, 2, 4]])
    expected = pd.DataFrame({"Sample": [100, 101, 102], "CP": [7.5, np.nan, 3]})
    pd.testing.assert_frame_equal(read_plain_table(lab), expected)
    with pytest.raises(ValueError, match=r"lab\.csv.*no curves"):
        read_curves(lab)


def test_a_plain_table_keeps_codes_and_joins_spellings_of_an_accent(write):
    text = "lot,serial,site\n01,9007199254740993,Ne\u0301\n02,9007199254740995,N\u00e9\n"
    assert read_plain_table(write("a.csv", text)).to_dict("list") == {
        "lot": ["01", "02"],
        "serial": [9007199254740993, 9007199254740995],
        "site": ["N\u00e9", "N\u00e9"],
    }


GOOD_OPUS = opus((ABSORBANCE, [1, 2, 3, 4]), (ABSORBANCE, VALUES))
REFUSED = {
    "background.0": (opus((BACKGROUND, VALUES)), "only a background"),
    "short.0": (GOOD_OPUS[:-8], "cut short"),
    "changed.0": (opus((ABSORBANCE, VALUES)).replace(b"\0\0\x90?", b"\0\0\x90A"), "damaged"),
    "stub.0": (GOOD_OPUS[:10], "damaged"),
    "text.1": (COLUMNS, "OPUS"),
    "old.spc": (spc(0, 3, [3], version=0x4D), "old SPC"),
    "short.spc": (spc(0, 3, [3])[:-4], "cut short"),
    "few.jdx": (jcamp("100 2 4 6"), "4 points, but 3"),
    "check.jdx": (jcamp("100 BKK\n102 GK"), "own check"),
    "short.jdx": (jcamp()[:-7], "cut short"),
    "units.jdx": (jcamp() + jcamp(unit="TRANSMITTANCE"), "Transmittance"),
    "scan.spa": (b"Spectral", "not read"),
    "empty.csv": ("", "empty"),
    "short.csv": (WIDE[:-7], "Line 3 has 4 cells"),
    "shifted.csv": (WIDE.replace("12.5", "12,5"), "Line 2 has 6 cells"),
    "short.txt": (COLUMNS + "1100", "Line 5"),
    "gap.txt": (COLUMNS + "error\n1100.5,1\n", "Line 5"),
    "word.txt": (COLUMNS + "1100.5,high\n", "'high'"),
    "first.txt": ("nm,Abs\nn/a,1\n" + COLUMNS, "'n/a'"),
    "stub.txt": ("900,1\n902,2\n", "no curves"),
    "thousands.csv": ("900;1,234\n902;1,250\n904;1,300\n", "decimals or thousands"),
    "wide.txt": (COLUMNS.encode("utf-16"), "UTF-8"),
    "book.xlsx": (COLUMNS, "damaged"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_by_name_even_in_a_folder(write, name):
    content, cause = REFUSED[name]
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read_curves(write(name, content).parent)


def test_a_batch_goes_on_after_a_bad_file(write, tmp_path):
    write("a.0", opus((ABSORBANCE, VALUES), first=4100))
    good = [write("b.0", GOOD_OPUS), write("c.0", GOOD_OPUS)]
    write("d.0", opus((TRANSMITTANCE, VALUES)))
    write("e.0", b"")
    batch = read_batch([tmp_path, tmp_path / "missing.0"])
    assert batch.paths == good
    assert_allclose(batch.curves.data, [VALUES] * 2)
    reasons = {path.stem: reason for path, reason in batch.failures.items()}
    assert reasons.keys() == {"a", "d", "e", "missing"}
    assert "4100" in reasons["a"]
    assert "Transmittance" in reasons["d"]
    assert read_batch(tmp_path, grid=np.linspace(4100, 3400, 4)).paths == [tmp_path / "a.0"]
    with pytest.raises(ValueError, match=r"a\.0.*grid"):
        read_curves(tmp_path / "[abc].0")


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_TOTAL_BYTES"])
def test_too_much_is_refused(write, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 10)
    with pytest.raises(ValueError, match=r"larger than|exceed"):
        read_curves(write("a.csv", COLUMNS))


def test_nothing_to_read_is_an_error(tmp_path):
    for source in (tmp_path, tmp_path / "*.spc", tmp_path / "a.csv", []):
        with pytest.raises(ValueError, match=r"[Nn]o (such )?file|cannot find"):
            read_curves(source)


def test_a_table_of_one_row_without_ids_is_named_after_its_file(write, tmp_path):
    for name in ("a.csv", "b.csv"):
        write(name, "variety,900,902,904\nred,1,2,4\n")
    scans = read_curves(tmp_path)
    assert scans.id.tolist() == ["a", "b"]
    assert scans.metadata["variety"].tolist() == ["red", "red"]
