"""Read TensorBoard event files."""

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader


def read_summaries(directory):
    """Return the (step, summary value) pairs of all files in `directory`, with none purged."""
    return [
        (event.step, value)
        for path in directory.iterdir()
        for event in LegacyEventFileLoader(str(path)).Load()
        for value in event.summary.value
    ]


def read_event_steps(directory):
    """Return the sorted steps of each tag, duplicates included."""
    steps_by_tag = {}
    for step, value in read_summaries(directory):
        steps_by_tag.setdefault(value.tag, []).append(step)
    return {tag: sorted(steps) for tag, steps in steps_by_tag.items()}
