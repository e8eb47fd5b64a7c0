"""The ``fregre`` command: fit, predict and report, as a thin layer over the Python calls."""

import argparse
import ast
import io
import os
import re
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stderr, suppress
from copy import copy
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from fregre import api
from fregre.arguments import fraction
from fregre.curves import FData
from fregre.curves.printouts import listed
from fregre.curves.reading.files import Batch, read_batch
from fregre.curves.reading.formats import sample_id
from fregre.curves.reading.references import with_references
from fregre.design.tables import ABSENT, Table
from fregre.errors import FregreWarning, warn
from fregre.results.report import in_units_of_y
from fregre.writing import replacing, writable_target

_METHODS = ("auto", "pls", "robust", "lm", "huber", "l1", "mm", "quantile", "glm")
_SOME_SCANS_FAILED, _ERROR, _INTERRUPTED = 1, 2, 130
_COLUMNS = {"fit": "prediction", "class": "prediction"}
_COLUMNS |= {name: name for name in ("lwr", "upr", "probability", "flagged", "kind")}
# A spreadsheet runs a cell that starts with one of these signs, unless it is a plain number.
_STARTS_A_FORMULA = re.compile(r"^(?![-+]?\d+\.?\d*\Z)(?=\s*[-+=@]|[\t\r])")


class _SomeScansError(ValueError):
    """Some scans could not be predicted, and the others have been."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    stderr = sys.stderr

    def say(kind: str, message: object) -> None:
        print(f"fregre: {kind}: {_one_line(message)}", file=stderr)

    # Progress bars are for a terminal, and would clutter a log.
    with warnings.catch_warnings(), redirect_stderr(stderr if stderr.isatty() else io.StringIO()):
        warnings.showwarning = lambda message, *_, **__: say("warning", message)
        try:
            # argparse leaves over the scans that follow an option.
            options, rest = (parser := _parser()).parse_known_args(arguments)
            if unknown := [each for each in rest if each.startswith("-")]:
                parser.error(f"There is no option {unknown[0]}")
            options.scans += rest
            options.run(options)
        except KeyboardInterrupt:
            return _INTERRUPTED
        except Exception as error:
            is_explained = isinstance(error, ValueError | TypeError | OSError | ImportError)
            say("error", error if is_explained else repr(error))
            return _SOME_SCANS_FAILED if isinstance(error, _SomeScansError) else _ERROR
    return 0


def _one_line(message: object) -> str:
    """A message on one line, without an error number or a caret that points at a formula."""
    return " ".join(re.sub(r"(?m)^\s*\^+$|^\[Errno \d+\]", "", str(message)).split())


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See {self.prog} --help.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fregre", description="Calibrate on curves, and predict new scans.")
    commands = parser.add_subparsers(required=True)
    fit = commands.add_parser("fit", help="fit a calibration and print its summary")
    predict = commands.add_parser("predict", help="predict scans, with a CSV row for each")
    report = commands.add_parser("report", help="write the HTML report of a saved calibration")
    fit.add_argument("formula", help='such as "cbind(oil, protein) ~ spectra"')
    for command in predict, report:
        command.add_argument("model", help="a file from fregre fit --output or from fit.save()")
    for command, run, count in (fit, _fit, "+"), (predict, _predict, "+"), (report, _report, "*"):
        command.set_defaults(run=run)
        command.add_argument("scans", nargs=count, default=[], help="files, folders or patterns")
        command.add_argument("--references", metavar="TABLE", help="joined to the scans by id")
        command.add_argument("--id", help="the id column, or a regular expression for file names")
    fit.add_argument("-o", "--output", metavar="FILE", help="where to save the calibration")
    fit.add_argument("--report", metavar="FILE", help="where to write its HTML report")
    fit.add_argument("--method", choices=_METHODS, default="auto", help="default: auto")
    fit.add_argument(
        "--set",
        action="append",
        default=[],
        type=_setting,
        metavar="NAME=VALUE",
        help="an argument of the method's Python function, such as ncomp=8 or groups=batch",
    )
    predict.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    predict.add_argument("--level", type=float, default=0.95, help="of intervals; default: 0.95")
    report.add_argument("-o", "--output", metavar="FILE", required=True, help="the HTML file")
    return parser


def _setting(text: str) -> tuple[str, Any]:
    """The value is a number or a truth value if it reads as one, and otherwise text."""
    name, _, value = text.partition("=")
    if not value:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, as in ncomp=8; got {text!r}")
    with suppress(ValueError, SyntaxError):
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value.lower(), value))
    return name, value


def _fit(options: argparse.Namespace) -> None:
    from fregre.design.formula.scope import only_variables

    batch = _read(options, [options.output, options.report])
    scans = with_references(batch.all_curves(), options.references, options.id)
    if scans.metadata is None:
        raise ValueError("The files hold no reference values. Name their table with --references.")
    with only_variables({"scans": scans}):
        fit = getattr(api, f"fregre_{options.method}")(options.formula, scans, **dict(options.set))
    if options.output:
        fit.save(options.output)
    if options.report:
        fit.report(options.report)
    print(fit.summary())


def _report(options: argparse.Namespace) -> None:
    model, scans = api.load(options.model), None
    _check_outputs([options.output], [options.model])
    if options.scans:
        curves = _read(options, [options.output]).all_curves()
        scans = with_references(curves, options.references, options.id)
    elif options.references:
        raise ValueError("--references belongs to new scans. Name those too.")
    first = next(iter(_fits_by_prefix(model).values()))
    model.report(options.output, scans, scalar_covariates=scans and _covariates(first, scans))


def _read(options: argparse.Namespace, outputs: list[str | None], **how: Any) -> Batch:
    """The scans, once it is certain that no output would replace one of them."""
    # A pattern that the shell expands may also match the table of references.
    table = options.references and Path(options.references)
    sources = [path for path in options.scans if Path(path) != table] or options.scans
    batch = read_batch(sources, id=options.id, **how)
    others = [path for path in batch.skipped if not _holds_predictions(path)]
    _check_outputs(outputs, [options.references, *batch.files, *others])
    if skipped := [str(path) for path in others if not table or path.resolve() != table.resolve()]:
        warn(f"These files hold no curves, and were skipped: {listed(skipped)}.", FregreWarning)
    return batch


def _holds_predictions(path: Path) -> bool:
    """Whether ``fregre predict`` wrote the file, so that a later run may replace it."""
    with path.open("rb") as file:
        return bool(re.fullmatch(rb"id,.*prediction.*,file,error\s*", file.readline()))


def _predict(options: argparse.Namespace) -> None:
    fits, level = _fits_by_prefix(api.load(options.model)), fraction("--level", options.level)
    _check_outputs([options.output], [options.model])
    reader = next(iter(fits.values()))._calibration.reader
    grids = (
        reader.measured_on or getattr(reader, "grids", None) or {"": getattr(reader, "grid", None)}
    )
    batch = _read(options, [options.output], grid=next(iter(grids.values())), words_as_gaps=True)
    scans = batch.curves or batch.all_curves()
    joined = with_references(scans, options.references, options.id)
    covariates = [name for name in getattr(reader, "predictors", ()) if name not in reader.grids]
    if absent := [name for name in covariates if Table(joined).get(name) is ABSENT]:
        raise ValueError(
            f"The calibration needs the column {absent[0]!r}. Add it to the table of scans, or "
            "name a table that has it with --references."
        )
    table = _each_prediction(fits, joined, level)
    table = _with_files(table, batch, scans, options.id)
    failed = table[table["error"].notna()]
    first = "" if failed.empty else "Scan {id}: {error}".format(**failed.iloc[0])
    if table.filter(regex="prediction$").isna().to_numpy().all():
        raise ValueError(f"No scan could be predicted. {first}")
    text = table.map(_as_text).rename(columns=_as_text).to_csv(index=False, lineterminator="\n")
    if options.output:
        with replacing(options.output) as file:
            file.write(text.encode(errors="backslashreplace"))
    else:
        print(text, end="")
    if first:
        raise _SomeScansError(f"{len(failed)} of {len(table)} scans failed. {first}")


def _each_prediction(fits: dict[str, Any], scans: FData, level: float) -> pd.DataFrame:
    """A row for each scan. If the scans are refused, halving them finds those at fault."""
    try:
        return _predictions(fits, scans, level)
    except ValueError as error:
        if len(scans) == 1:
            return pd.DataFrame({"error": [_one_line(error)]})
    halves = scans[: len(scans) // 2], scans[len(scans) // 2 :]
    return pd.concat([_each_prediction(fits, half, level) for half in halves], ignore_index=True)


def _predictions(fits: dict[str, Any], scans: FData, level: float) -> pd.DataFrame:
    parts = []
    for prefix, fit in fits.items():
        reader, option, new = fit._calibration.reader, in_units_of_y(fit), copy(scans)
        left = getattr(reader, "response", None)
        if left and new.metadata is not None:
            # A flag must speak of the scan, whatever a column of reference values holds.
            references = set(left.variables) - set(reader.predictors)
            new.metadata = new.metadata.drop(columns=references, errors="ignore")
        if left and left.operands and not (option or fit._calibration.classes):
            warn(f"The predictions are of {left.text}, which cannot be undone.", FregreWarning)
        table = api.augment(fit, new, _covariates(fit, new), level=level, **option)
        part = table.filter(list(_COLUMNS)).rename(columns=_COLUMNS).reset_index(drop=True)
        parts.append(part.add_prefix(prefix))
    table = pd.concat(parts, axis=1)
    is_missing = table.filter(regex="prediction$").isna().any(axis=1)
    reason = "Its curve or a covariate has a missing or unusable value."
    return table.assign(error=[reason if each else None for each in is_missing])


def _fits_by_prefix(model: Any) -> dict[str, Any]:
    """Each fit, under the start of its columns' names. That of ``log(fat)`` is ``fat_``."""
    if not isinstance(model, Mapping):
        return {"": model}
    fits = {}
    for name, fit in model.items():
        if in_units_of_y(fit) and name == fit._calibration.response:
            variable = fit._calibration.reader.response_transform.variable
            name = name if variable in model or f"{variable}_" in fits else variable
        fits[f"{name}_"] = fit
    return fits


def _covariates(fit: Any, scans: FData) -> Any:
    """A formula finds its covariates beside the scans, and any other fit has to be given them."""
    return scans.metadata if fit.formula is None and fit._calibration.layout.covariates else None


def _with_files(table: pd.DataFrame, batch: Batch, scans: FData, id: str | None) -> pd.DataFrame:
    """The predictions and a row for each unreadable file, in the order of the files."""
    table = table.astype(object).assign(file=batch.paths)
    table.insert(0, "id", scans.id)
    rows = [(_id_of(path, id), path, why) for path, why in batch.failures.items()]
    table = pd.concat([table, pd.DataFrame(rows, columns=["id", "file", "error"], dtype=object)])
    for name in table.filter(regex="flagged$"):
        table[name] = table[name].astype("boolean").fillna(True)
    places = {path: place for place, path in enumerate(batch.files)}
    table = table.sort_values("file", key=lambda paths: paths.map(places), kind="stable")
    return table[[*table.columns.drop(["file", "error"]), "file", "error"]]


def _id_of(path: Path, pattern: str | None) -> str:
    with suppress(ValueError):
        return sample_id(path, pattern)
    return sample_id(path, None)


def _as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would otherwise run."""
    return _STARTS_A_FORMULA.sub("'", str(cell)) if isinstance(cell, str | Path) else cell


def _check_outputs(outputs: Iterable[str | None], inputs: list[Any]) -> None:
    """Before the work starts, refuse an output that cannot be written or would replace an input."""
    targets = [writable_target(path) for path in outputs if path is not None]
    if len(set(targets)) < len(targets):
        raise ValueError(f"--output and --report both name {targets[0]}. Give each its own file.")
    for target in filter(Path.exists, targets):
        status = target.stat()
        for path in filter(None, inputs):
            with suppress(OSError):
                if os.path.samestat(status, os.stat(os.path.expanduser(path))):
                    raise ValueError(f"The output {path} is also an input. Choose another name.")
