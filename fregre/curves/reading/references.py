"""Joining a file of reference values to scans, always by id and never by position."""

import pandas as pd

from fregre.curves.container import FData
from fregre.curves.labels import as_text, labels_of, name_rows, with_exact_integers
from fregre.curves.pairing import with_shared_ids
from fregre.curves.reading.files import read_plain_table
from fregre.errors import FregreWarning, warn


def with_references(scans: FData, path: str | None, id: str | None) -> FData:
    """The scans, with the columns of the table in `path` added to their metadata."""
    if path is None:
        return scans
    table = with_exact_integers(read_plain_table(path, id=id))
    theirs, ours = with_shared_ids(labels_of(table.rename(columns={id: "id"})), labels_of(scans))
    keys, wanted = (as_text([] if each.ids is None else each.ids) for each in (theirs, ours))
    if not (is_found := wanted.isin(keys)).any():
        raise ValueError(
            f"No column of {path} holds the ids of the scans ({name_rows(pd.Index(scans.id), 3)}). Use --id "
            "to name the id column, or to take the id from the files' names."
        )
    if not keys.equals(wanted):
        table = table.set_axis(keys)[keys.isin(wanted)]
        if len(repeated := table.index[table.index.duplicated()]):
            raise ValueError(f"{path} has several rows for the id {repeated[0]!r}. Keep one.")
        table = table.reindex(wanted)
    if not is_found.all():
        warn(f"{path} has no row for {name_rows(wanted[~is_found].unique())}.", FregreWarning)
    own = pd.DataFrame(scans.metadata).reset_index(drop=True)
    own = own.drop(columns=table.columns, errors="ignore")
    metadata = pd.concat([own, table.reset_index(drop=True)], axis=1)
    return FData(scans.data, scans.argvals, None, scans.names, wanted.to_numpy(object), metadata)
