"""The parts of a report. A task lists them, and `report` turns them into a page, files or a terminal's text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """A table of text, whose first column names its rows."""

    stem: str  # Of its CSV file, and its key in a result's `tables`.
    title: str
    header: list[str]
    rows: list[list[str]]
    by_cluster: bool = False  # Each further column is a cluster, and gets that cluster's colour.
    cluster_columns: range | None = None  # Positions in `header`, where only some of the further columns are clusters.
    minor_rows: frozenset[int] = frozenset()  # Positions of rows that qualify the one above, and are set smaller.

    def cluster_at(self, column: int) -> int | None:
        """The cluster that this position in `header` stands for, if any."""
        columns = self.cluster_columns or range(1, len(self.header) if self.by_cluster else 0)
        return columns.index(column) if column in columns else None


@dataclass(frozen=True)
class Figure:
    """A drawing."""

    stem: str  # Of its SVG file.
    svg: str
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    """Figures side by side."""

    figures: list[Figure]


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    items: list[str]


Part = str | Table | Gallery | Bullets  # A text is a paragraph.


@dataclass(frozen=True)
class Section:
    """A heading, and what stands under it."""

    title: str
    parts: list[Part]


@dataclass(frozen=True)
class Contents:
    """All that a task says about a result. The report adds the sites, the notes and the privacy guarantee."""

    headline: str  # A few words, such as "3 cluster(s)".
    sections: list[Section]
    methods: str  # The paragraph for a paper's methods.
    summary: list[Part] | None = None  # For a terminal, if not the sections' own text and tables.
    verdict: str = ""  # How far to trust the result. It opens the report, before the notes.

    @property
    def parts(self) -> list[Part]:
        return [part for section in self.sections for part in section.parts]

    @property
    def tables(self) -> dict[str, Table]:
        """By stem."""
        return {part.stem: part for part in self.parts if isinstance(part, Table)}

    @property
    def figures(self) -> list[Figure]:
        return [figure for part in self.parts if isinstance(part, Gallery) for figure in part.figures]
