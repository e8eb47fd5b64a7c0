"""Joining a file of reference values to scans, always by id and never by position."""

import pandas as pd

from fregre.curves.container import FData
from fregre.curves.labels import as_ids, as_text, labels_of, name_rows, with_exact_integers
from fregre.curves.pairing import with_shared_ids
from fregre.curves.printouts import listed
from fregre.curves.reading.files import read_plain_table
from fregre.errors import FregreWarning, warn


def with_references(scans: FData, path: str | None, id: str | None) -> FData:
    """The scans, with the columns of the table in `path` added to their metadata."""
    if path is None:
        return scans
    table = with_exact_integers(read_plain_table(path, id=id))
    named = table[[id]].set_axis(["id"], axis=1) if id in table else table
    theirs, ours = with_shared_ids(labels_of(named), labels_of(scans))
    keys, wanted = (as_text([] if each.ids is None else each.ids) for each in (theirs, ours))
    if not (is_found := wanted.isin(keys)).any():
        raise ValueError(
            f"No column of {path} holds the ids of the scans ({listed(scans.id.tolist())}). "
            "Use --id to name the id column, or to take the id from the files' names."
        )
    ids = as_ids(ours.ids, len(scans))
    if not keys.equals(wanted):
        if len(repeated := ids[wanted.isin(keys[keys.duplicated()])]):
            raise ValueError(f"{path} has several rows for the id {repeated[0]!r}. Keep one.")
        table = table.set_axis(keys)[keys.isin(wanted)].reindex(wanted)
    if not is_found.all():
        missing = pd.Index(ids[~is_found], name="id").unique()
        warn(f"{path} has no row for {name_rows(missing)}.", FregreWarning)
    own = pd.DataFrame(scans.metadata).reset_index(drop=True)
    own = own.drop(columns=table.columns, errors="ignore")
    metadata = pd.concat([own, table.reset_index(drop=True)], axis=1)
    return FData(scans.data, scans.argvals, None, scans.names, ids, metadata)
