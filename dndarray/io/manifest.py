"""A checkpoint's directory: the manifest, the checksums, and the step that makes it current."""

import errno
import json
import os
import re
import secrets
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from communication import Communicator

from .dense import read_exactly
from .guarding import system_error

VERSION = 1
MANIFEST = "dndarray-checkpoint.json"
_GENERATION = re.compile(r"dndarray-[0-9a-f]{16}")
_ARRAY_FILE = re.compile(r"\d+\.npy")


def damaged(path: Path, cause: str) -> ValueError:
    """Return the error for a file that is not as it was written."""
    return ValueError(f"the checkpoint file {path} is damaged: {cause}")


def block_checksums(path: Path, size: int, block: int, comm: Communicator) -> list[int]:
    """Return the CRC-32 of each block of a file. Collective; each rank reads a share."""
    starts = range(0, size, block)
    share = starts[
        len(starts) * comm.rank // comm.size : len(starts) * (comm.rank + 1) // comm.size
    ]
    checksums = []
    with comm.together():
        if not path.is_file():
            # Not FileNotFoundError, which callers take to mean that they start afresh.
            raise damaged(path, "it is missing")
        with open(path, "rb") as file:
            if (found := os.fstat(file.fileno()).st_size) != size:
                raise damaged(path, f"it has {found} bytes instead of {size}")
            buffer = memoryview(bytearray(min(block, size)))
            for start in share:
                read_exactly(file.fileno(), buffer[: size - start], start)
                checksums.append(zlib.crc32(buffer[: size - start]))
    return [checksum for each in comm.allgather(checksums) for checksum in each]


def _sealed(content: dict[str, Any]) -> bytes:
    checksum = zlib.crc32(json.dumps(content).encode())
    return json.dumps({"version": VERSION, "crc32": checksum, "content": content}).encode() + b"\n"


def read_manifest(folder: Path) -> dict[str, Any]:
    """Return the content of the manifest, after checking its version and every byte of it."""
    path = folder / MANIFEST
    raw = path.read_bytes()
    try:
        document = json.loads(raw)
        is_newer = document["version"] > VERSION
        is_whole = not is_newer and raw == _sealed(document["content"])
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, f"it cannot be parsed ({error})") from None
    if is_newer:
        raise ValueError(
            f"{path} has checkpoint format {document['version']}, but this dndarray reads formats "
            f"up to {VERSION}. Upgrade dndarray"
        )
    if not is_whole:
        raise damaged(path, "its checksum is wrong")
    if not _GENERATION.fullmatch(document["content"]["folder"]):
        raise damaged(path, "it refers to files elsewhere")
    return document["content"]


def _sync_directory(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot
            raise
    finally:
        os.close(descriptor)


def begin_generation(folder: Path) -> Path:
    """Make and return the directory for the files of a new checkpoint."""
    if folder.exists() and not folder.is_dir():
        raise system_error(errno.ENOTDIR, folder)
    folder = folder.resolve()
    for missing in [each for each in (*reversed(folder.parents), folder) if not each.exists()]:
        missing.mkdir(exist_ok=True)
        _sync_directory(missing.parent)
    # What killed saves have left could fill the disk before a save gets as far as its commit.
    with suppress(OSError, ValueError):
        _discard_others(folder, read_manifest(folder)["folder"])
    generation = folder / f"dndarray-{secrets.token_hex(8)}"
    generation.mkdir()
    return generation


def discard(generation: Path) -> None:
    """Delete the files of a checkpoint, and their directory if nothing else is in it."""
    with suppress(OSError):
        for file in generation.iterdir():
            if file.name == MANIFEST or _ARRAY_FILE.fullmatch(file.name):
                file.unlink(missing_ok=True)
        generation.rmdir()


def _discard_others(folder: Path, current: str) -> None:
    for other in folder.iterdir():
        if other.name != current and _GENERATION.fullmatch(other.name) and not other.is_symlink():
            discard(other)


def commit(generation: Path, content: dict[str, Any]) -> None:
    """Make a generation current by one rename, and then delete the others."""
    folder, draft = generation.parent, generation / MANIFEST
    try:
        with open(draft, "wb") as file:
            file.write(_sealed({"folder": generation.name} | content))
            file.flush()
            os.fsync(file.fileno())
        _sync_directory(generation)
        _sync_directory(folder)
        os.replace(draft, folder / MANIFEST)
    except OSError:
        discard(generation)
        raise
    _sync_directory(folder)
    _discard_others(folder, generation.name)
