"""This module reads files within the size limits, and decompresses, decodes and hashes them."""

import bz2
import gzip
import hashlib
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from nullrow import limits
from nullrow.errors import InputError, counted, first_line, listing

COMPRESSED_SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst", ".zip")
# A format's "magic" is the first few bytes of its files.
PARQUET_MAGIC = b"PAR1"
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BLOCK_BYTES = 1 << 24
_BLOCKS_KEPT_UNCHECKED = 32
_LINES_AROUND_A_TABLE = 1000


def without_compression(name: str) -> str:
    """Return a file name without its compression suffix, such as .gz, if it has one."""
    for suffix in COMPRESSED_SUFFIXES:
        if name.lower().endswith(suffix):
            return name[: -len(suffix)]
    return name


def _open_zstd(stream: IO[bytes]) -> Any:
    import pyarrow as pa

    return io.BufferedReader(pa.CompressedInputStream(stream, "zstd"))


_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 9)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
}


@contextmanager
def open_bytes(path: Path, member: str | None = None) -> Iterator[Any]:
    """Open a file, or the file `member` inside a zip archive, as a stream of decompressed bytes.

    A zip archive is recognised by its suffix, and any other compression by the first bytes of the content.
    """
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(path.open("rb"))
            if member or path.suffix.lower() == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(_member_name(archive, member, path)))
            head = stream.peek(8)
            for magic, decompress in _DECOMPRESSORS.items():
                if head.startswith(magic):
                    stream = stack.enter_context(decompress(stream))
                    break
            yield stream
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"There is no file {path}. Check the path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder. Name a file.") from error
    except PermissionError as error:
        raise InputError(f"{path} may not be read. Check its permissions.") from error
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} is damaged or cut short ({first_line(error)}). Get a fresh copy.") from error


def _member_name(archive: zipfile.ZipFile, member: str | None, path: Path) -> str:
    """Return the name of the file to read from a zip archive: `member`, or else the archive's only file."""
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if member and member not in names:
        raise InputError(f"{path} does not hold {member}. Get the version that the task names.")
    if not member and len(names) != 1:
        raise InputError(f"{path} holds {counted(len(names), 'file')} ({listing(names, 4)}). Unpack it and name one.")
    name = member or names[0]
    if archive.getinfo(name).flag_bits & 1:
        raise InputError(f"{path} is locked with a password. Unpack it, and name the file inside.")
    return name


def _checked_blocks(path: Path, member: str | None) -> Iterator[bytes]:
    """Yield the content block by block, and raise an error as soon as it passes the limit on bytes or on rows."""
    n_bytes = line_feeds = carriage_returns = 0
    with open_bytes(path, member) as stream:
        while block := stream.read(_BLOCK_BYTES):
            n_bytes += len(block)
            line_feeds += block.count(b"\n")
            if not line_feeds:  # Some files end their lines with a carriage return alone.
                carriage_returns += block.count(b"\r")
            if n_bytes > limits.MOST_BYTES:
                raise InputError(
                    f"{path} holds over {limits.MOST_BYTES / 2**30:.0f} GiB, which is the limit. Drop unused columns, "
                    "or save it as parquet."
                )
            if max(line_feeds, carriage_returns) > limits.MOST_ROWS + _LINES_AROUND_A_TABLE:
                raise InputError(
                    f"{path} has over {limits.MOST_ROWS:,} rows, which is the limit. Divide it by data set."
                )
            yield block


def read_bytes(path: Path, member: str | None = None) -> bytes:
    """Return the decompressed content of a file.

    A large file is first checked to its end without being kept, so that one beyond the limits never fills the memory.
    """
    blocks = _checked_blocks(path, member)
    kept = list(islice(blocks, _BLOCKS_KEPT_UNCHECKED))
    if len(kept) == _BLOCKS_KEPT_UNCHECKED and path.is_file():  # A pipe can be read only once.
        kept.clear()
        for _ in blocks:
            pass
        blocks = _checked_blocks(path, member)
    return b"".join([*kept, *blocks])


def decoded(data: bytes, name: str) -> str:
    """Decode the bytes of a file as text. `name` names the file in messages.

    Unicode is tried first, so valid UTF-8 is never left to a guess. Other bytes are read as Windows-1252. Every
    byte-order mark is dropped, because files that were joined keep theirs in the middle.

    >>> {decoded("Aβ ΔΔG".encode(each), "a file") for each in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")}
    {'Aβ ΔΔG'}
    """
    from bs4 import UnicodeDammit

    if not data:
        return ""
    decoding = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "windows-1252"])
    text = decoding.unicode_markup
    if text is None or decoding.contains_replacement_characters or "\0" in text:
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8.")
    return text.replace("\ufeff", "")


def read_text(path: Path) -> str:
    """Return the text of a file, which may be compressed."""
    return decoded(read_bytes(path), str(path))


def read_content(path: Path, member: str | None = None) -> str | bytes:
    """Return the bytes of a parquet file or a workbook, and the text of any other file."""
    data = read_bytes(path, member)
    return data if data.startswith((PARQUET_MAGIC, *WORKBOOK_MAGIC)) else decoded(data, str(path))


def content_sha256(path: Path) -> str:
    """Return the SHA-256 of a file's decompressed content, since mirrors compress the same file differently."""
    with open_bytes(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def file_sha256(path: Path) -> str:
    """Return the SHA-256 of a file as it is stored, without decompressing it."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
