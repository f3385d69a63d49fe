"""Find the photos among the arguments of `apply`, and the trimap or mask of each."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple

from gridmatte.errors import InputError
from gridmatte.io.files import StemIndex, get_file_id, is_image_name, is_same_file, normalize_name

AnnotationKind = Literal["trimap", "mask"]

_ANNOTATION_SUFFIXES = ("_trimap", "_mask")
_OS_METADATA_NAMES = frozenset({"Thumbs.db", "desktop.ini", "__MACOSX"})


class SkipReason(StrEnum):
    SUBDIRECTORY = "subdirectories need --recursive"
    SYMLINK_CYCLE = "a link to a parent directory"
    OUTPUT_DIRECTORY = "an output directory"
    NOT_AN_IMAGE = "not an image extension"
    ANNOTATION = "named as a photo's guide; --mask DIR or --trimap DIR uses it"


class Photo(NamedTuple):
    path: Path
    subdirectory: Path  # relative to the directory argument; outputs and annotations mirror it


class PhotoFinder:
    """Sort files into photos, annotations and skipped entries.

    Attributes:
        photos: The photos, in the order of the arguments and then by name.
        annotation_paths: The images that are named `<stem>_trimap` or `<stem>_mask` after a photo.
        skipped_paths: The entries to report as skipped, by reason.
        errors: The error for each directory that cannot be listed.
    """

    def __init__(
        self, recursive: bool, annotation_source: Path | None, output_paths: Iterable[Path]
    ) -> None:
        self.photos: list[Photo] = []
        self.annotation_paths: list[Path] = []
        self.skipped_paths: dict[SkipReason, list[Path]] = {reason: [] for reason in SkipReason}
        self.errors: dict[Path, InputError] = {}
        self._recursive = recursive
        self._annotation_source = annotation_source
        self._output_ids = set(map(get_file_id, output_paths))
        self._annotation_id = annotation_source and get_file_id(annotation_source)

    def add_sources(self, sources: Sequence[Path]) -> None:
        """Add files and directories. A file is a photo whatever its extension."""
        files_by_directory: dict[Path, list[Path]] = defaultdict(list)
        for source in dict.fromkeys(sources):
            if not source.is_dir():
                files_by_directory[source.parent].append(source)
            elif len(sources) > 1 and get_file_id(source) in self._output_ids:  # from a shell glob
                self.skipped_paths[SkipReason.OUTPUT_DIRECTORY].append(source)
            else:
                self._add_directory(source, Path(), {get_file_id(source)})
        for directory, paths in files_by_directory.items():
            self._add_files(directory, Path(), paths)

    def _add_directory(self, root: Path, subdirectory: Path, ancestor_ids: set[Hashable]) -> None:
        directory = root / subdirectory
        try:
            names = sorted(os.listdir(directory))
        except OSError as error:
            self.errors[directory] = InputError(f"{directory}: {error.strerror}")
            return
        image_paths, child_ids = [], {}
        for name in names:
            path = directory / name
            if name.startswith(".") or name in _OS_METADATA_NAMES:
                continue
            is_directory = os.path.isdir(path)
            if is_image_name(name) and not is_directory:
                image_paths.append(path)
            elif (file_id := get_file_id(path)) in (*self._output_ids, self._annotation_id):
                continue
            elif not is_directory:
                self.skipped_paths[SkipReason.NOT_AN_IMAGE].append(path)
            elif not self._recursive:
                self.skipped_paths[SkipReason.SUBDIRECTORY].append(path)
            elif file_id in ancestor_ids:
                self.skipped_paths[SkipReason.SYMLINK_CYCLE].append(path)
            else:
                child_ids[name] = file_id
        self._add_files(directory, subdirectory, image_paths)
        for name, file_id in child_ids.items():
            self._add_directory(root, subdirectory / name, ancestor_ids | {file_id})

    def _add_files(self, directory: Path, subdirectory: Path, paths: Sequence[Path]) -> None:
        """Add `paths`, which are all in `directory`."""
        stems = {normalize_name(path.stem) for path in paths}
        source = self._annotation_source
        is_annotation_directory = source and is_same_file(source / subdirectory, directory)
        for path in paths:
            stem = normalize_name(path.stem)
            if not (stem.endswith(_ANNOTATION_SUFFIXES) and stem.rpartition("_")[0] in stems):
                self.photos.append(Photo(path, subdirectory))
                continue
            self.annotation_paths.append(path)
            if not is_annotation_directory:
                self.skipped_paths[SkipReason.ANNOTATION].append(path)


class AnnotationIndex:
    """The trimaps or masks in a directory tree that mirrors the photos' tree."""

    def __init__(self, root: Path, kind: AnnotationKind) -> None:
        self._root, self._kind = root, kind
        self._indexes: dict[Path, StemIndex] = {}

    def list_paths(self) -> list[Path]:
        """Return every image in the directories that `find_annotation` has searched."""
        return [path for index in self._indexes.values() for path in index.list_paths()]

    def find_annotation(self, photo: Photo) -> Path:
        """Return the file named `<stem>_<kind>`, or else `<stem>`, or raise `InputError`."""
        directory = self._root / photo.subdirectory
        if directory not in self._indexes:
            self._indexes[directory] = StemIndex(directory)
        stems = [f"{photo.path.stem}_{self._kind}"]
        if not is_same_file(directory, photo.path.parent):  # there, `<stem>` is the photo itself
            stems.append(photo.path.stem)
        for stem in stems:
            if stem in self._indexes[directory]:
                return self._indexes[directory][stem]
        patterns = " or ".join(f"{stem}.*" for stem in reversed(stems))
        raise InputError(f"{directory} has no image named {patterns}")
