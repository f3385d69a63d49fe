"""Match a tree of masks with a tree of photos."""

from pathlib import Path

from gridmatte.errors import DataError
from gridmatte.io.files import StemIndex, walk_images


def find_mask_pairs(photos: Path, masks: Path) -> list[tuple[Path, Path]]:
    """Return (photo, mask) for each mask. Its photo has the same subdirectory and stem."""
    mask_paths = walk_images(masks)
    if not mask_paths:
        raise DataError(f"{masks} has no images")
    directories = {path.parent for path in mask_paths}
    indexes = {d: StemIndex(photos / d.relative_to(masks)) for d in directories}
    return [(indexes[path.parent][path.stem], path) for path in mask_paths]
