"""The files of a model-labelled set, which `cli.label_subjects` writes and `train` reads.

A subject's `name` is its photo's relative path, without the extension.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from gridmatte.errors import DataError

MANIFEST_NAME = "model-labelled.jsonl"  # it also marks the directory as such a set
_REJECTED_FRACTION = 0.15


@dataclass(frozen=True)
class LabelledSet:
    """A directory with a manifest, RGBA cut-outs, and the photos that they were cut from."""

    directory: Path

    @property
    def manifest_path(self) -> Path:
        return self.directory / MANIFEST_NAME

    @property
    def cutout_directory(self) -> Path:
        return self.directory / "cutouts"

    @property
    def photo_directory(self) -> Path:
        return self.directory / "photos"

    def get_cutout_path(self, name: str) -> Path:
        return self.cutout_directory / f"{name}.png"

    def get_photo_path(self, name: str) -> Path:
        return self.photo_directory / f"{name}.jpg"

    def append_entry(self, name: str, disagreement: float | None) -> None:
        """Record `name` as finished. `disagreement` is None if its photo has no subject."""
        with self.manifest_path.open("a", encoding="ascii") as file:
            file.write(json.dumps({"name": name, "disagreement": disagreement}) + "\n")

    def read_manifest(self) -> dict[str, float | None]:
        """Return the disagreement of each finished name."""
        entries = {}
        for line_number, line in enumerate(self.manifest_path.read_bytes().splitlines(), start=1):
            try:
                entry = json.loads(line)
                value = entry["disagreement"]
                entries[str(entry["name"])] = None if value is None else float(value)
            except (ValueError, TypeError, KeyError) as error:
                raise DataError(
                    f"{self.manifest_path}: line {line_number} is not a JSON object with "
                    '"name" and a numeric "disagreement": delete the line'
                ) from error
        return entries

    def split_by_reliability(self) -> tuple[list[str], list[str]]:
        """Return the sorted names to train on, and the 15% with the highest disagreement.

        Each subdirectory is ranked apart, because good labels of fur disagree more than bad ones
        of solid objects. A name whose cut-out was deleted is in neither list, and does not
        change the others.
        """
        disagreements = {name: v for name, v in self.read_manifest().items() if v is not None}
        rankings = defaultdict(list)
        for name in sorted(disagreements, key=lambda name: (-disagreements[name], name)):
            rankings[PurePosixPath(name).parent].append(name)
        unreliable_names = {
            name
            for names in rankings.values()
            for name in names[: int(_REJECTED_FRACTION * len(names))]
        }
        names = sorted(name for name in disagreements if self.get_cutout_path(name).exists())
        accepted = [name for name in names if name not in unreliable_names]
        rejected = [name for name in names if name in unreliable_names]
        return accepted, rejected
