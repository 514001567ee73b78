"""Bytes from a file that may be compressed, and their hashes."""

import bz2
import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from nullrow.errors import InputError, first_line, listing

COMPRESSED_SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst", ".zip")
MOST_BYTES = 4 * 2**30


def without_compression(name: str) -> str:
    return next((name[: -len(suffix)] for suffix in COMPRESSED_SUFFIXES if name.lower().endswith(suffix)), name)


def _zstd(stream: IO[bytes]) -> Any:
    import pyarrow as pa

    return io.BufferedReader(pa.CompressedInputStream(stream, "zstd"))


_BY_MAGIC: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 9)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": _zstd,
}


@contextmanager
def open_bytes(path: Path, member: str | None = None) -> Iterator[Any]:
    """The decompressed content of a file, or of a member of a zip archive. Compression is known by content."""
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(path.open("rb"))
            if member or path.suffix.lower() == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(_member_name(archive, member, path)))
            head = stream.peek(8)
            opener = next((opener for magic, opener in _BY_MAGIC.items() if head.startswith(magic)), None)
            yield stack.enter_context(opener(stream)) if opener else stream
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. Check the path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder. Name a file.") from error
    except PermissionError as error:
        raise InputError(f"{path} may not be read. Check its permissions.") from error
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} is damaged or cut short ({first_line(error)}). Get a fresh copy.") from error


def _member_name(archive: zipfile.ZipFile, member: str | None, path: Path) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if member and member not in names:
        raise InputError(f"{path} does not hold {member}. Get the version that the task names.")
    if not member and len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files ({listing(names, 4)}). Unpack it and name one.")
    return member or names[0]


def read_bytes(path: Path, member: str | None = None) -> bytes:
    too_large = InputError(
        f"{path} holds over {MOST_BYTES / 2**30:.0f} GiB. Drop unused columns, or save it as parquet."
    )
    content = io.BytesIO()
    with open_bytes(path, member) as stream:
        if not member and path.stat().st_size > MOST_BYTES:
            raise too_large
        while block := stream.read(1 << 24):
            if content.write(block) and content.tell() > MOST_BYTES:
                raise too_large
    return content.getvalue()


def as_utf8(data: bytes, name: str) -> bytes:
    if b"\0" not in data:
        # Valid UTF-8 is never left to a guess, which can take a short text for another encoding.
        with suppress(UnicodeDecodeError):
            return data if data.isascii() else data.decode("utf-8-sig").encode()
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
    match = from_bytes(data, cp_isolation=encodings, threshold=1.0, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8.")
    return str(match).lstrip("\ufeff").encode()


def read_text(path: Path) -> str:
    return as_utf8(read_bytes(path), str(path)).decode()


def content_sha256(path: Path) -> str:
    """The hash of the decompressed bytes, since mirrors compress the same file differently."""
    with open_bytes(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
