"""What became of every input file."""

import dataclasses

from von_tf.data.ingest.conversion import Item


@dataclasses.dataclass
class Tally:
    """For shapes or photos. The dictionaries go from a name to a cause, a note or an original."""

    splits: dict[str, list[Item]] = dataclasses.field(
        default_factory=lambda: {"train": [], "test": []}
    )
    unusable: dict[str, str] = dataclasses.field(default_factory=dict)
    changed: dict[str, str] = dataclasses.field(default_factory=dict)
    duplicates: dict[str, str] = dataclasses.field(default_factory=dict)
    passed_over: dict[str, str] = dataclasses.field(default_factory=dict)
    look_alikes: list[list[Item]] = dataclasses.field(default_factory=list)
    # How many items this run converted, as against finding them done.
    converted: int = 0

    @property
    def kept(self) -> list[Item]:
        return self.splits["train"] + self.splits["test"]


@dataclasses.dataclass
class Outcome:
    shapes: Tally = dataclasses.field(default_factory=Tally)
    photos: Tally = dataclasses.field(default_factory=Tally)
    remarks: list[str] = dataclasses.field(default_factory=list)

    @property
    def tallies(self) -> tuple[Tally, Tally]:
        return self.shapes, self.photos

    @property
    def unusable(self) -> int:
        return sum(len(tally.unusable) for tally in self.tallies)

    def messages(self) -> list[str]:
        """A line for each file that is changed, a duplicate or unusable, and the remarks."""
        lines = []
        for tally in self.tallies:
            lines += [f"changed: {name}: {how}" for name, how in tally.changed.items()]
            lines += [f"duplicate: {name}: same as {of}" for name, of in tally.duplicates.items()]
            lines += [f"unusable: {name}: {why}" for name, why in sorted(tally.unusable.items())]
        if groups := sum(len(tally.look_alikes) for tally in self.tallies):
            lines.append(f"Groups of near-duplicates, each kept in one split: {groups}.")
        return lines + self.remarks

    def summary(self) -> str:
        counts = {
            "held out": sum(len(tally.splits["test"]) for tally in self.tallies),
            "newly converted": sum(tally.converted for tally in self.tallies),
            "duplicates": sum(len(tally.duplicates) for tally in self.tallies),
            "passed over": sum(len(tally.passed_over) for tally in self.tallies),
            "unusable": self.unusable,
        }
        held_out, converted, *left_out = (f"{count} {what}" for what, count in counts.items())
        return (
            f"{len(self.shapes.kept)} shapes and {len(self.photos.kept)} photos "
            f"({held_out}, {converted}); left out: {', '.join(left_out)}"
        )
