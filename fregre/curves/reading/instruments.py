"""OPUS, JCAMP-DX and SPC files: what their libraries read, checked against the files' headers."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fregre.curves.reading import units
from fregre.curves.reading.spreadsheets import read_text
from fregre.errors import import_extra
from fregre.numerics.arrays import Array

OPUS_SIGNATURE = b"\n\n\xfe\xfe"
# The kinds of OPUS block that hold a spectrum, by their code, with the preferred one first.
_OPUS_BLOCKS = {
    4: "Absorbance",
    15: "log(1/R)",
    6: "Kubelka–Munk",
    16: "ATR units",
    12: "Reflectance",
    5: "Transmittance",
    10: "Intensity",
    17: "Photoacoustic signal",
    11: "Emission",
    1: "Single-channel intensity",
}
_OPUS_BACKGROUND, _OPUS_ENTRY_BYTES = 2, 12
_SPC_OLD_VERSION, _SPC_FLOATS = b"\x4d", -128
# The codes of OPUS and SPC for units. Any other code serves as its own label.
_UNIT_CODES = {
    "WN": units.WAVENUMBER,
    "MI": units.MICROMETRES,
    "NM": units.NANOMETRES,
    "XWAVEN": units.WAVENUMBER,
    "XUMETR": units.MICROMETRES,
    "XNMETR": units.NANOMETRES,
    "XRAMANS": units.RAMAN_SHIFT,
    "XSECS": "Time (s)",
    "XMINUTS": "Time (min)",
    "XARB": "",
    "YARB": "",
    "YABSRB": "Absorbance",
    "YKMONK": "Kubelka–Munk",
    "YLOGDR": "log(1/R)",
    "YTRANS": "Transmittance",
    "YREFLEC": "Reflectance",
    "YCOUNT": "Counts",
    "YINTENS": "Intensity",
}


class Spectrum(NamedTuple):
    """One curve of a file. A label or a name is empty if the file gives none."""

    grid: Array
    values: Array
    grid_label: str
    value_label: str
    name: str = ""


def read_opus(path: Path) -> list[Spectrum]:
    """The final spectrum of the sample in a Bruker OPUS file."""
    library, content = import_extra("brukeropus.file", "files"), path.read_bytes()
    if not content.startswith(OPUS_SIGNATURE):
        raise ValueError("Its extension is a number, but it does not begin as an OPUS file does.")
    _, start, most_blocks, _ = library.parse_header(content)
    entries = library.parse_directory(content[start : start + _OPUS_ENTRY_BYTES * most_blocks])
    # Without this check, an earlier spectrum would pass for the final one that was cut off.
    if max(start + size for _, size, start in entries) > len(content):
        raise ValueError("It is cut short: its directory lists blocks beyond its end.")
    blocks = [library.FileBlock(content, *entry) for entry in entries]
    if any(block.is_data_series() for block in blocks):
        raise ValueError("It holds a series of spectra (a 3D block). Extract them in OPUS.")
    # Only the sample's spectra are parsed, since the settings and the log take most of the time.
    blocks = [block for block in blocks if block.is_data() or block.is_data_status()]
    wanted = [b for b in blocks if b.type[1] != _OPUS_BACKGROUND and b.type[3] in _OPUS_BLOCKS]
    for block in wanted:
        block.parse()
    # The library lists the last block first, which is the one that OPUS processed last.
    pairs = library.pair_data_and_status_blocks([b for b in wanted if not b.parse_error])
    spectra = [pair for kind in _OPUS_BLOCKS for pair in pairs if pair[0].type[3] == kind]
    if not spectra:
        held = ", ".join(block.get_label() for block in blocks if block.is_data()) or "none"
        is_background = {block.type[1] for block in blocks} == {_OPUS_BACKGROUND}
        what = "only a background" if is_background else "no spectrum of a sample"
        raise ValueError(f"It holds {what} (its blocks: {held}).")
    data = library.Data(*spectra[0], key="", vel=0)
    if not abs(data.y.min() - data.mny) + abs(data.y.max() - data.mxy) <= 1e-3 * abs(data.y).max():
        raise ValueError("It is damaged: its values do not have the range that its header states.")
    unit = _UNIT_CODES.get(data.dxu, data.dxu)
    return [Spectrum(data.x, data.y, unit, _OPUS_BLOCKS[data.block.type[3]])]


def read_jcamp(path: Path) -> list[Spectrum]:
    """The spectra of a JCAMP-DX file, one for each block of XYDATA or XYPOINTS."""
    # The library fails on comments at the end of a line, and keeps only the last of several blocks.
    text = re.sub(r"\$\$.*", "", read_text(path))
    blocks = re.split(r"(?im)^\s*(?=##TITLE\s*=)", text)
    spectra = [_jcamp_block(block) for block in blocks if re.search(r"(?i)##XY(DATA|POINT)", block)]
    if not spectra:
        raise ValueError("It has no XYDATA or XYPOINTS. Peak tables and NTUPLES are not read.")
    return spectra


def _jcamp_block(text: str) -> Spectrum:
    end = re.search(r"(?i)##END\s*=", text)
    if end is None:
        raise ValueError("It is cut short: a spectrum has no ##END= line.")
    lines = [line.strip() for line in text[: end.end()].splitlines()]
    with redirect_stdout(io.StringIO()) as printed:  # The library prints the checks that fail.
        block = import_extra("jcamp", "files").read(lines)
    found, stated = len(block["y"]), block.get("npoints", len(block["x"]))
    if not found == stated == len(block["x"]):
        raise ValueError(f"Its header states {stated} points, but {found} could be decoded.")
    if "Y-Check failed" in printed.getvalue():
        raise ValueError("It is damaged: its compressed values fail the format's own check.")
    x_unit, y_unit = (str(block.get(key, "")) for key in ("xunits", "yunits"))
    labels = (
        units.grid_label(x_unit) or _as_stated(x_unit),
        units.value_label(y_unit) or _as_stated(y_unit),
    )
    return Spectrum(block["x"], block["y"], *labels, lines[0].partition("=")[2].strip())


def _as_stated(unit: str) -> str:
    return "" if "arbitrary" in unit.lower() else unit


def read_spc(path: Path) -> list[Spectrum]:
    """The spectra of a Galactic SPC file, one for each subfile."""
    library = import_extra("spc_io.low_level", "files")
    content = bytearray(path.read_bytes())
    if content[1:2] == _SPC_OLD_VERSION:
        raise ValueError("It has the old SPC layout. Save it again as new SPC or as JCAMP-DX.")
    # The library can fail on the log and on the times of subfiles, and neither is needed.
    header = library.SpcHdr.from_buffer(content)
    end, header.flogoff, header.ftflgs.TRANDM = header.flogoff or len(content), 0, 0
    try:
        file = library.SpcRaw.from_bytes_io(io.BytesIO(content[:end]))
    except ValueError as error:
        raise ValueError("It is cut short: it has fewer values than its header states.") from error
    labels = [_UNIT_CODES.get(str(code), str(code)) for code in (header.fxtype, header.fytype)]
    spectra = []
    for subfile in file.subs:
        # The library always scales by the subfile's exponent. The specification (SPC.H) does so
        # only in a file of several subfiles, and otherwise takes that of the main header.
        if not header.ftflgs.TMULTI:
            if subfile.header.subexp == _SPC_FLOATS != header.fexp:
                raise ValueError("Its two headers disagree on whether the values are integers.")
            subfile.header.subexp = header.fexp
        grid = subfile.xarray if header.ftflgs.TXYXYS else file.xarray
        if grid is None:
            grid = np.linspace(header.ffirst, header.flast, header.fnpts)
        spectra.append(Spectrum(grid, subfile.yarray, *labels))
    return spectra
