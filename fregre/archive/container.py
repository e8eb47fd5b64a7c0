"""A tree of JSON values and arrays as a zip of one JSON document and .npy files."""

import hashlib
import io
import json
import math
import os
import zipfile
from collections.abc import Mapping
from functools import cache
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from fregre.design.states import NewerFileError, State
from fregre.numerics.linalg.blocks import format_bytes
from fregre.writing import replacing

FORMAT, VERSION = "fregre", 2
DOCUMENT = "fit.json"

MOST_BYTES = 4 << 30
MOST_DOCUMENT_BYTES = 64 << 20
# Nothing is compressed on saving. A file that was zipped again may unpack to this multiple.
_MOST_EXPANSION, _ALWAYS_ALLOWED = 20, 16 << 20
_MOST_AXES = 4


def write(path: Any, content: State, release: str) -> None:
    """Replace the file at `path` in one step, or leave it as it was."""
    members: dict[str, bytes] = {}
    packed = _pack(content, members)
    head = {"format": FORMAT, "version": VERSION, "written_by": release}
    document = json.dumps(head | {"sha256": _digest(packed), "fit": packed}, indent=1).encode()
    require_size(len(document), MOST_DOCUMENT_BYTES)
    require_size(len(document) + sum(map(len, members.values())))
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in {DOCUMENT: document, **members}.items():
            # A ZipInfo has a fixed date, so that one fit always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data)


def require_size(size: int, limit: int = MOST_BYTES) -> None:
    """Refuse to save what could not be loaded."""
    if size > limit:
        raise ValueError(
            f"The fit would need {format_bytes(size)}, past the limit of {format_bytes(limit)}. "
            "Save it with data=False."
        )


def _pack(value: Any, members: dict[str, bytes]) -> Any:
    if isinstance(value, np.ndarray):
        if not _is_plain(value.dtype):
            raise ValueError(f"An array of {value.dtype} cannot be saved.")
        npy.write_array(buffer := io.BytesIO(), value, (1, 0), allow_pickle=False)
        members[name := _member_name(buffer.getvalue())] = buffer.getvalue()
        return {"$array": name}
    if isinstance(value, Mapping):
        return {"$" * key.startswith("$") + key: _pack(v, members) for key, v in value.items()}
    if isinstance(value, list | tuple):
        return [_pack(entry, members) for entry in value]
    value = value.item() if isinstance(value, np.generic) else value
    is_finite = not isinstance(value, float) or math.isfinite(value)
    return value if is_finite else {"$number": str(value)}


def _is_plain(dtype: np.dtype) -> bool:
    return dtype.kind in "biuf" and dtype.itemsize <= 8


def _member_name(data: bytes) -> str:
    return f"arrays/{hashlib.sha256(data).hexdigest()[:16]}.npy"


def _digest(packed: Any) -> str:
    text = json.dumps(packed, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def read(file: IO[bytes]) -> State:
    """The content of an open file. Every size is checked before anything is unpacked."""
    size = file.seek(0, os.SEEK_END)
    if size > 2 * MOST_BYTES:
        raise ValueError(f"it is too large, at {format_bytes(size)}")
    if not zipfile.is_zipfile(file):
        raise ValueError("it is not a zip archive, or has been cut short")
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limit = min(_ALWAYS_ALLOWED + _MOST_EXPANSION * size, MOST_BYTES)
        if unpacked > limit:
            raise ValueError(
                f"it is too large: its {format_bytes(size)} would unpack to "
                f"{format_bytes(unpacked)}, past the limit of {format_bytes(limit)}"
            )
        document = json.loads(_member(archive, DOCUMENT, MOST_DOCUMENT_BYTES))
        _check_document(document)
        return _unpack(document["fit"], cache(lambda name: _array(archive, name, unpacked)))


def _check_document(document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"its {DOCUMENT} is another program's")
    version = document["version"]
    if type(version) is not int or version < 1:
        raise ValueError(f"its format version is {version!r:.40}")
    if version > VERSION:
        raise NewerFileError(f"format version {version}, where this release reads {VERSION}")
    if document["sha256"] != _digest(document["fit"]):
        raise ValueError(f"its {DOCUMENT} was changed after it was saved")


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    if name not in archive.NameToInfo:
        raise ValueError(f"it lacks {name:.60}")
    member = archive.getinfo(name)
    if member.file_size > limit:
        raise ValueError(f"its {name} is too large, at {format_bytes(member.file_size)}")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"its {name} is compressed by another method than deflate")
    with archive.open(member) as stream:
        # Without a count, a member that understates its size would be unpacked whole.
        return stream.read(member.file_size)


def _array(archive: zipfile.ZipFile, name: str, most: int) -> np.ndarray:
    data = _member(archive, name, most)
    if name != _member_name(data):
        raise ValueError(f"its {name} was changed after it was saved")
    stream = io.BytesIO(data)
    if npy.read_magic(stream) != (1, 0):
        raise ValueError(f"its {name} is not in version 1.0 of the .npy format")
    shape, _, dtype = npy.read_array_header_1_0(stream)
    if not _is_plain(dtype):
        raise ValueError(f"its {name} holds something other than numbers")
    is_modest = len(shape) <= _MOST_AXES and all(0 <= length <= most for length in shape)
    if not is_modest or math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError(f"its {name} does not hold the array that its header declares")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def _unpack(value: Any, array: Any) -> Any:
    if isinstance(value, list):
        return [_unpack(entry, array) for entry in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return array(value["$array"])
    if "$number" in value:
        return float(value["$number"])
    return {key.removeprefix("$"): _unpack(entry, array) for key, entry in value.items()}
