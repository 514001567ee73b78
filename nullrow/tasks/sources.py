"""This module gets a task's source files: it finds them under `--from`, or else downloads them.

A source is pinned when the task states its SHA-256. A file with that hash is called official.
"""

import errno
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nullrow.errors import InputError, listing
from nullrow.io import hub, web
from nullrow.io.reading import content_sha256, file_sha256, read_content, without_compression
from nullrow.io.tables import Table, parse_table
from nullrow.io.writing import staging
from nullrow.paths import cache_folder
from nullrow.progress import note
from nullrow.tasks.downloads import fetch_url, fetch_wheel


@dataclass(frozen=True)
class Source:
    """A file that a task is built from, and where to get it."""

    name: str
    """The end of its original path, without a compression suffix unless it is an archive."""
    sha256: str | None = None
    """The pinned hash of its decompressed content or, for an archive, of the file itself."""
    urls: tuple[str, ...] = ()
    """The addresses to download it from, which are tried in turn."""
    requirement: str | None = None
    """The pip requirement, if it is a wheel. pip fetches it from the user's own package index."""
    archive: "Source | None" = None
    """The archive that holds it, if any."""
    member: str | None = None
    """Its path inside that archive."""
    optional: bool = False
    """Whether it is used only if the user supplies it, and is never downloaded."""
    repo: str | None = None
    """A Hub dataset that holds it under `name`. Without a pin it is used as published there, and is not official."""
    beside: tuple[str, ...] = ()
    """Patterns for the names of further files in its folder that belong to it."""

    @property
    def is_archive(self) -> bool:
        """Return whether the source is a zip archive or a wheel."""
        return self.name.endswith((".zip", ".whl"))


@dataclass(frozen=True)
class SourceFile:
    """The file on disk that was found or downloaded for a source."""

    source: Source
    path: Path
    sha256: str
    """The file's hash, computed as for `Source.sha256`. A file inside an archive has the archive's hash."""
    official: bool
    """Whether that hash is the pinned one."""
    member: str | None = None
    """The file's path inside the archive at `path`, if it is in one."""

    @classmethod
    def of(cls, path: Path) -> "SourceFile":
        """Describe a file that has no pinned hash, such as one of the user's own."""
        return cls(Source(path.name), path, sha256=content_sha256(path), official=False)

    def companions(self) -> list["SourceFile"]:
        """Return the files in the same folder that match the source's `beside` patterns."""
        folder = self.path.parent
        return [SourceFile.of(path) for pattern in self.source.beside for path in sorted(folder.glob(pattern))]

    def table(self, *wanted: str) -> Table:
        """Read the file as a table. The `wanted` column names help to find its header."""
        name = f"{self.path}/{self.member}" if self.member else str(self.path)
        return parse_table(read_content(self.path, self.member), name, wanted)


def _common_tail(path: Path, name: str) -> int:
    """Count the parts, from the file's name upwards, that a path shares with a source's name."""
    path_parts = (*path.absolute().parts[:-1], without_compression(path.name))
    name_parts = PurePosixPath(without_compression(name)).parts
    return len(os.path.commonprefix([path_parts[::-1], name_parts[::-1]]))


class SourceFinder:
    """Finds source files among the files and folders given with `--from`, and downloads those that are not there."""

    def __init__(self, places: Sequence[Path] = (), *, with_sequences: bool = True) -> None:
        self.places = list(places)
        self.with_sequences = with_sequences
        """False where no model will run, so that a recipe can leave out large genomes."""
        self.known: set[Source] = set()
        """All of a task's sources, so that the file of one is never mistaken for another with the same file name."""
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._hashes: dict[Path, str] = {}
        for place in self.places:
            if not place.exists():
                raise InputError(f"--from {place} does not exist. Name a folder that holds the task's source files.")
            paths = [place] if place.is_file() else files_under(place)
            for path in paths:
                self._by_name[without_compression(path.name)].append(path)

    def _hash(self, source: Source, path: Path) -> str:
        """Return a file's hash, which is computed only once."""
        if path not in self._hashes:
            self._hashes[path] = file_sha256(path) if source.is_archive else content_sha256(path)
        return self._hashes[path]

    def _fit(self, source: Source, path: Path) -> tuple[bool, int]:
        """Rate how well a file fits a source: first by its hash, and then by how much of its path matches."""
        return self._hash(source, path) == source.sha256, _common_tail(path, source.name)

    def supplied(self, source: Source) -> SourceFile | None:
        """Return the file that the user supplied for a source, by itself or in its archive, or None."""
        paths = self._candidates(source)
        if not paths:
            archive = self.supplied(source.archive) if source.archive else None
            return _inside_archive(archive, source) if archive else None
        longest = max(_common_tail(path, source.name) for path in paths)
        best = [path for path in paths if _common_tail(path, source.name) == longest]
        if len({self._hash(source, path) for path in best}) > 1:
            raise InputError(f"Different files could be {source.name}: {listing(best)}. Narrow --from to one of them.")
        return self._source_file(source, best[0])

    def _candidates(self, source: Source) -> list[Path]:
        """Return the supplied files with the source's file name, except those that fit another source better."""
        name = without_compression(PurePosixPath(source.name).name)
        namesakes = [other for other in self.known if other.name.rpartition("/")[2] == name and other != source]
        return [
            path
            for path in self._by_name.get(name, [])
            if not any(self._fit(other, path) > self._fit(source, path) for other in namesakes)
        ]

    def _source_file(self, source: Source, path: Path) -> SourceFile:
        digest = self._hash(source, path)
        return SourceFile(source, path, sha256=digest, official=digest == source.sha256)

    def get(self, source: Source) -> SourceFile:
        """Return the file that the user supplied for a source, or else download it."""
        return self.supplied(source) or self._downloaded(source)

    def _downloaded(self, source: Source) -> SourceFile:
        """Return a source's file from the cache, and download it first if it is missing or damaged."""
        if source.archive:
            return _inside_archive(self._downloaded(source.archive), source)
        if source.repo:
            companions = [str(PurePosixPath(source.name).with_name(pattern)) for pattern in source.beside]
            path = hub_files(source.repo, [source.name, *companions]) / source.name
            if not path.is_file():
                raise InputError(
                    f"{source.repo} does not offer {source.name}. Pass a folder that holds it with --from."
                )
            return self._source_file(source, path)
        if not (source.urls or source.requirement):
            raise InputError(
                f"{source.name} has no address to download it from. Pass a folder that holds it with --from."
            )
        assert source.sha256, "Every download is pinned."
        path = cache_folder("downloads") / f"{source.sha256[:16]}-{PurePosixPath(source.name).name}"
        if not (path.is_file() and self._is_intact(source, path)):
            searched = f" It is not under {listing(self.places)}." if self.places else ""
            _download(source, path, f"{searched} {_how_to_fetch(source)}")
            self._hashes[path] = source.sha256
        return SourceFile(source, path, sha256=source.sha256, official=True)

    def _is_intact(self, source: Source, path: Path) -> bool:
        try:
            return self._hash(source, path) == source.sha256
        except InputError:
            return False


def hub_files(repo: str, patterns: list[str]) -> Path:
    """Download the files of a Hub dataset that match the patterns, and return their folder."""
    by_hand = (
        f"Fetch {patterns[0]} by hand with `hf download {repo} --repo-type dataset --local-dir DIR`, "
        "and pass --from DIR."
    )
    folder, _ = hub.snapshot(repo, "dataset", lambda files: patterns, by_hand=by_hand)
    return folder


def files_under(folder: Path) -> Iterable[Path]:
    """Yield the files under a folder in a fixed order. Follow links, skip hidden folders, and visit each one once."""
    seen = set()
    for root, subfolders, names in os.walk(folder, followlinks=True):
        real_path = os.path.realpath(root)
        # `os.walk` goes on only into the subfolders that are left in its list.
        if real_path in seen:
            subfolders.clear()
            continue
        seen.add(real_path)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            yield Path(root, name)


def files_ending(places: Sequence[Path], suffixes: tuple[str, ...]) -> list[Path]:
    """Return each place that is a file, and the files with one of the suffixes under each place that is a folder."""
    found = []
    for place in places:
        if place.is_dir():
            found += [path for path in files_under(place) if without_compression(path.name).lower().endswith(suffixes)]
        else:
            found.append(place)
    return found


def _inside_archive(archive: SourceFile, source: Source) -> SourceFile:
    return SourceFile(source, archive.path, sha256=archive.sha256, official=archive.official, member=source.member)


def _download(source: Source, path: Path, fix: str) -> None:
    """Try each address in turn, and keep only a file with the pinned hash. If all fail, the error ends with `fix`."""
    failures = []
    origins = [source.requirement] if source.requirement else source.urls
    fetch = fetch_wheel if source.requirement else fetch_url
    for origin in origins:
        note(f"Downloading {origin}")
        with staging(path.parent) as scratch:
            try:
                fetched = fetch(origin, scratch)
                digest = file_sha256(fetched) if source.is_archive else content_sha256(fetched)
            except InputError:
                digest = "none, as it is damaged"
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # There is no room for the file.
                    raise
                failures.append(f"{origin} could not be downloaded ({web.cause_of(error)}).")
                continue
            if digest == source.sha256:
                fetched.replace(path)
                return
            failures.append(f"The download of {origin} was refused: its SHA-256 is {digest}, not {source.sha256}.")
    raise InputError(" ".join(failures) + fix)


def _how_to_fetch(source: Source) -> str:
    name = PurePosixPath(source.name).name
    how = f"with `pip download --no-deps {source.requirement}`" if source.requirement else f"from {source.urls[0]}"
    return f"Fetch {name} by hand {how}, save it as DIR/{source.name} in any folder DIR, and pass --from DIR."
