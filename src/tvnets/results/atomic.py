"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from tvnets.core.errors import DataError

FilePath = str | os.PathLike[str]


def drafts_of(target: Path) -> list[Path]:
    """What `replacing` is writing for a resolved path, or was when its process was killed."""
    return list(target.parent.glob(f"{_draft_prefix(target)}*.tmp"))


def _draft_prefix(target: Path) -> str:
    return f".tvnets-{sha256(os.fsencode(target.name)).hexdigest()[:12]}-"


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` when the block ends. After an error, `path` is as it was."""
    target = Path(path).expanduser().resolve()  # a link keeps pointing at the file
    if target.exists() and not target.is_file():
        raise DataError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    draft = target.with_name(f"{_draft_prefix(target)}{uuid4().hex}.tmp")
    try:
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        except BaseException:
            if draft.exists():
                draft.unlink()
            raise
    except OSError as error:
        raise DataError(
            f"Cannot write {path}: {error.strerror or error}. Choose a folder that exists, is writable and has room."
        ) from error
