"""A task's upstream files: found under `--from`, or else downloaded against a pinned hash."""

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
    name: str
    """The end of its upstream path, without a compression suffix unless it is an archive."""
    sha256: str | None = None
    """Of the decompressed content; of the file itself for an archive."""
    urls: tuple[str, ...] = ()
    requirement: str | None = None
    """A wheel that pip fetches from the user's own index."""
    archive: "Source | None" = None
    member: str | None = None
    optional: bool = False
    """Used where it is supplied, and never downloaded."""
    repo: str | None = None
    """A Hub dataset that holds it under `name`. Without a pin it is used as published there, and is not official."""
    beside: tuple[str, ...] = ()
    """Patterns for further files in its folder, which belong to it."""

    @property
    def is_archive(self) -> bool:
        return self.name.endswith((".zip", ".whl"))


@dataclass(frozen=True)
class SourceFile:
    source: Source
    path: Path
    sha256: str
    """As in `Source`; for a member of an archive, the archive's."""
    official: bool
    member: str | None = None

    @classmethod
    def of(cls, path: Path) -> "SourceFile":
        """A file of the user's own."""
        return cls(Source(path.name), path, content_sha256(path), False)

    def companions(self) -> list["SourceFile"]:
        return [SourceFile.of(path) for each in self.source.beside for path in sorted(self.path.parent.glob(each))]

    def table(self, *wanted: str) -> Table:
        name = f"{self.path}/{self.member}" if self.member else str(self.path)
        return parse_table(read_content(self.path, self.member), name, wanted)


def _common_tail(path: Path, name: str) -> int:
    ours = (*path.absolute().parts[:-1], without_compression(path.name))
    theirs = PurePosixPath(without_compression(name)).parts
    return len(os.path.commonprefix([ours[::-1], theirs[::-1]]))


class SourceFinder:
    def __init__(self, places: Sequence[Path] = (), *, with_sequences: bool = True) -> None:
        self.places = list(places)
        self.with_sequences = with_sequences
        """False where no model will run, so that a recipe can leave out large genomes."""
        self.known: set[Source] = set()
        """All of a task's sources, so that one's file is never taken for a namesake's."""
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._hashes: dict[Path, str] = {}
        for place in self.places:
            if not place.exists():
                raise InputError(f"--from {place} does not exist. Name a folder that holds the task's source files.")
            for path in [place] if place.is_file() else files_under(place):
                self._by_name[without_compression(path.name)].append(path)

    def _hash(self, source: Source, path: Path) -> str:
        if path not in self._hashes:
            self._hashes[path] = file_sha256(path) if source.is_archive else content_sha256(path)
        return self._hashes[path]

    def _fit(self, source: Source, path: Path) -> tuple[bool, int]:
        return self._hash(source, path) == source.sha256, _common_tail(path, source.name)

    def supplied(self, source: Source) -> SourceFile | None:
        name = without_compression(PurePosixPath(source.name).name)
        namesakes = [other for other in self.known if other.name.rpartition("/")[2] == name and other != source]
        paths = [
            path
            for path in self._by_name.get(name, [])
            if not any(self._fit(other, path) > self._fit(source, path) for other in namesakes)
        ]
        if not paths:
            archive = self.supplied(source.archive) if source.archive else None
            return _inside(archive, source) if archive else None
        longest = max(_common_tail(path, source.name) for path in paths)
        best = [path for path in paths if _common_tail(path, source.name) == longest]
        if len({self._hash(source, path) for path in best}) > 1:
            raise InputError(f"Different files could be {source.name}: {listing(best)}. Narrow --from to one of them.")
        digest = self._hash(source, best[0])
        return SourceFile(source, best[0], digest, digest == source.sha256)

    def get(self, source: Source) -> SourceFile:
        return self.supplied(source) or self._downloaded(source)

    def _downloaded(self, source: Source) -> SourceFile:
        if source.archive:
            return _inside(self._downloaded(source.archive), source)
        if source.repo:
            patterns = [source.name, *(str(PurePosixPath(source.name).with_name(each)) for each in source.beside)]
            path = hub_files(source.repo, patterns) / source.name
            if not path.is_file():
                raise InputError(
                    f"{source.repo} does not offer {source.name}. Pass a folder that holds it with --from."
                )
            return SourceFile(source, path, self._hash(source, path), self._hash(source, path) == source.sha256)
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
        return SourceFile(source, path, source.sha256, True)

    def _is_intact(self, source: Source, path: Path) -> bool:
        try:
            return self._hash(source, path) == source.sha256
        except InputError:
            return False


def hub_files(repo: str, patterns: list[str]) -> Path:
    by_hand = (
        f"Fetch {patterns[0]} by hand with `hf download {repo} --repo-type dataset --local-dir DIR`, "
        "and pass --from DIR."
    )
    return hub.snapshot(repo, "dataset", lambda files: patterns, by_hand=by_hand)[0]


def files_under(folder: Path) -> Iterable[Path]:
    seen = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(root)
        folders[:] = [] if real in seen else sorted(name for name in folders if not name.startswith("."))
        if real not in seen:
            yield from (Path(root, name) for name in sorted(names))
        seen.add(real)


def files_ending(places: Sequence[Path], suffixes: tuple[str, ...]) -> list[Path]:
    """The files that are named, and those in the named folders that have one of the suffixes."""
    return [
        path
        for place in places
        for path in (files_under(place) if place.is_dir() else [place])
        if path == place or without_compression(path.name).lower().endswith(suffixes)
    ]


def _inside(archive: SourceFile, source: Source) -> SourceFile:
    return SourceFile(source, archive.path, archive.sha256, archive.official, source.member)


def _download(source: Source, path: Path, fix: str) -> None:
    """Tries each address in turn. Only a file with the pinned hash is kept."""
    failures = []
    for origin in [source.requirement] if source.requirement else source.urls:
        note(f"Downloading {origin}")
        with staging(path.parent) as scratch:
            try:
                fetched = (fetch_wheel if source.requirement else fetch_url)(origin, scratch)
                digest = file_sha256(fetched) if source.is_archive else content_sha256(fetched)
            except InputError:
                digest = "none, as it is damaged"
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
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
