"""Writing a file so that it is replaced whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def writable_target(path: str | os.PathLike[str]) -> Path:
    """The file that `path` leads to, or an error that says why it cannot be written."""
    path = Path(path).expanduser()
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device. Give the name of a file to save to.")
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to save {path.name} in.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{path} is write-protected.")
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file beside `path`, which takes its place once it has been written without an error."""
    target = writable_target(path)
    draft = target.with_name(f".fregre-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                _copy_owner_and_mode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_owner_and_mode(source: Path, target: Path) -> None:
    """Most users may set the group but not the owner, and Windows has neither."""
    status = source.stat()
    for owner, group in (-1, status.st_gid), (status.st_uid, -1):
        with suppress(OSError, AttributeError):
            os.chown(target, owner, group)
    shutil.copymode(source, target)
