"""Reading curves from files, folders and patterns, and joining them on one grid."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pandas as pd

from fregre.curves.container import DEFAULT_NAMES, FData
from fregre.curves.grids import column_order, describe_grid
from fregre.curves.labels import as_ids
from fregre.curves.reading import spreadsheets
from fregre.curves.reading.formats import TABLE_SUFFIXES, NoCurvesError, may_hold_curves, read_file
from fregre.curves.sources import from_several
from fregre.display.progress import with_progress
from fregre.numerics.arrays import Array

Source = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Key = TypeVar("Key")

MAX_FILE_BYTES = 200_000_000
MAX_TOTAL_BYTES = 10_000_000_000
# Hidden files, Excel's lock files and the notes that accompany a data set.
_NOT_A_SCAN = re.compile(r"\.|~\$|(readme|licen[cs]e|notes?)\.txt$", re.IGNORECASE)


@dataclass(frozen=True)
class Batch:
    """The curves of the files that could be read, and the reason for each of the others."""

    curves: FData | None  # None if no file could be read
    paths: list[Path]  # the file of each curve
    failures: dict[Path, str]  # each reason is one line that names its file
    files: list[Path]  # those with curves and those that failed, in order
    skipped: list[Path]  # the tables and logs of a folder or a pattern that hold no curves

    def all_curves(self) -> FData:
        """The curves, or an error about the first file that failed."""
        if self.curves is not None and not self.failures:
            return self.curves
        first, *others = self.failures
        more = others and f" Other files that cannot be read: {len(others)}, such as {others[0]}."
        raise ValueError(f"{self.failures[first]}{more or ''}")


def read_curves(source: Source, *, id: str | None = None) -> FData:
    """Read curves from the files of instruments, or from tables.

    The formats are Bruker OPUS, JCAMP-DX, Galactic SPC, text with the grid in its first column,
    and CSV or Excel tables with a row for each curve. All but text and CSV need the ``files``
    extra. A bar shows the progress if reading takes more than a second.

    Parameters
    ----------
    source : path, or list of paths
        A file, a folder, a pattern such as ``"scans/*.spc"``, or a list of those. In a folder or
        a pattern, hidden files, other kinds of file and tables without curves are skipped.
    id : str, optional
        The header of a table's id column, or a regular expression whose first group takes the
        sample id from a file's name. By default a table's ids are found as in `fdata`, and the id
        of a single spectrum is its file's name without the extension. So ``soil.0`` and
        ``soil.1`` are replicates of the sample ``soil``.

    Returns
    -------
    FData
        The units are in ``names``, and the other columns of a table are in ``metadata``.

    Raises
    ------
    ValueError
        If a file is damaged, is larger than 200 MB, or differs from the others in its grid or
        its units. The message names the file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from fregre import read_curves
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("wheat7_a.csv", "wheat7_b.csv"):
    ...         _ = pathlib.Path(folder, name).write_text("nm;Abs\\n900;0,5\\n902;0,6\\n904;0,8")
    ...     scans = read_curves(folder, id="(.+)_")
    >>> scans.id.tolist(), scans.data[0], scans.names["xlab"]
    (['wheat7', 'wheat7'], array([0.5, 0.6, 0.8]), 'Wavelength (nm)')
    """
    return read_batch(source, id=id).all_curves()


def read_plain_table(path: str | os.PathLike[str], *, id: str | None = None) -> pd.DataFrame:
    """Any CSV, text or Excel table. Ids, and the column `id`, stay text or exact integers."""
    path = Path(path).expanduser()
    with _reading(path):
        return spreadsheets.as_table(spreadsheets.read_cells(path), id)


def read_batch(
    source: Source, *, id: str | None = None, grid: Array | None = None, words_as_gaps: bool = False
) -> Batch:
    """Read as `read_curves` does, but set aside each file that fails and go on with the others.

    Where grids differ, the files on `grid` are kept, or else those on the most common grid. With
    `words_as_gaps`, a word among the curves of a wide table is a missing value and no error.
    """
    if not isinstance(id, str | None):
        raise TypeError(f"id must be a column's header or a regular expression; got {id!r:.80}.")
    files = _find_files(source)
    if sum(path.stat().st_size for path in files if path.exists()) > MAX_TOTAL_BYTES:
        raise ValueError(f"The files exceed {MAX_TOTAL_BYTES / 1e9:g} GB. Read them in parts.")
    sets, failures = {}, {}
    for path, is_named in with_progress(files.items(), "files", show=True):
        try:
            with _reading(path):
                sets[path] = _read_joined(path, id, words_as_gaps)
        except ValueError as error:
            if is_named or not isinstance(error.__cause__, NoCurvesError):
                failures[path] = str(error)
    if sets and not any(path.suffix.lower() in TABLE_SUFFIXES for path in sets):
        # Beside an instrument's own files, text that holds no curve is a log and no damaged scan.
        logs = {path for path in failures if path.suffix.lower() in TABLE_SUFFIXES}
        failures = {path: why for path, why in failures.items() if files[path] or path not in logs}
    if not sets and not failures:
        raise ValueError(f"No file in {source!s:.200} holds curves. Subfolders are not searched.")
    for path, reason in _mismatches(sets, grid).items():
        failures[path] = f"Cannot read {path} with the other files. {reason}"
        del sets[path]
    paths = [path for path, curves in sets.items() for _ in range(len(curves))]
    in_order = [path for path in files if path in sets or path in failures]
    skipped = [path for path in files if path not in sets and path not in failures]
    return Batch(_joined(list(sets.values())) if sets else None, paths, failures, in_order, skipped)


def _find_files(source: Source) -> dict[Path, bool]:
    """The files in order, and whether the user named each one itself."""
    files = {}
    for entry in [source] if isinstance(source, str | os.PathLike) else source:
        path = Path(entry).expanduser()
        if path.is_dir():
            found = list(path.iterdir())
        elif not path.exists() and re.search(r"[*?[]", str(path)):
            found = list(map(Path, glob.glob(str(path), recursive=True)))
        else:
            files[path] = True
            continue
        scans = [p for p in found if may_hold_curves(p) and not _NOT_A_SCAN.match(p.name)]
        if not scans:
            raise ValueError(f"{path} has no file of a known format. Subfolders are not searched.")
        files |= {p: False for p in sorted(scans, key=_natural_order) if not p.is_dir()}
    return files


def _natural_order(path: Path) -> str:
    """A key that sorts scan2 before scan10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(path)) + str(path)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Check the size of a file, and turn any failure to read it into one line that names it."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"It is larger than {MAX_FILE_BYTES / 1e6:g} MB. Split it.")
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # The libraries raise errors of every kind on a damaged file.
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())
        if not isinstance(error, ValueError | OSError):
            reason = f"It seems to be damaged ({type(error).__name__}: {reason})"
        elif re.search(r"\b(columns|argvals|na_values|skiprows)=|read_csv", reason):
            reason += (
                " Correct the file, or pass such arguments to pd.read_csv and fdata in Python."
            )
        raise ValueError(f"Cannot read {path}. {reason.removesuffix('.')}.") from error


def _read_joined(path: Path, id: str | None, words_as_gaps: bool) -> FData:
    sets = read_file(path, id, words_as_gaps)
    for reason in _mismatches({f"spectrum {k}": s for k, s in enumerate(sets, 1)}).values():
        raise ValueError(f"One of its spectra does not match the others. {reason}")
    return _joined(sets)


def _mismatches(sets: dict[Key, FData], grid: Array | None = None) -> dict[Key, str]:
    """For each set of curves whose units or grid are not the most common ones, what differs."""
    if len(sets) < 2:
        return {}
    reasons = {}
    on_grid = [key for key in sets if grid is not None and _are_alike(sets[key].argvals, grid)]
    counts = Counter(curves.argvals.tobytes() for curves in sets.values())
    model = max(on_grid or sets, key=lambda key: counts[sets[key].argvals.tobytes()])
    for key, curves in sets.items():
        if not _are_alike(curves.argvals, sets[model].argvals):
            reasons[key] = (
                f"Its grid has {describe_grid(curves.argvals)}, but that of {model} has "
                f"{describe_grid(sets[model].argvals)}. Read each grid by itself; "
                "fd.resample(grid) interpolates curves onto another grid."
            )
    for axis in ("xlab", "ylab"):
        labels = {key: curves.names[axis] for key, curves in sets.items() if key not in reasons}
        stated = {key: label for key, label in labels.items() if label != DEFAULT_NAMES[axis]}
        for usual, _ in Counter(stated.values()).most_common(1):
            example = next(key for key in stated if stated[key] == usual)
            for key in (key for key in stated if stated[key] != usual):
                reasons[key] = f"Its unit is {stated[key]}, but that of {example} is {usual}."
    return reasons


def _are_alike(grid: Array, other: Array) -> bool:
    return column_order(grid, other) is not None


def _joined(sets: list[FData]) -> FData:
    """The sets one below the other, with the units that any of them states."""
    if len(sets) == 1:
        return sets[0]
    parts = from_several(sets)
    stated = {k: label for s in sets for k, label in s.names.items() if label != DEFAULT_NAMES[k]}
    ids = None if parts.id is None else as_ids(parts.id, len(parts.data))
    return FData(parts.data, parts.argvals, None, DEFAULT_NAMES | stated, ids, parts.metadata)
