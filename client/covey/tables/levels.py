"""Read a column as a study's levels."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Generic, Literal, TypeVar

import numpy as np

from covey_core.columns.features import MissingCodes

from .cells import Cell, Column
from .columns import MISSING
from .dataset import ColumnMap
from .numbers import Converted

T = TypeVar("T")
_Side = Literal["label", "code", "unclear"]
_UNREADABLE = math.inf  # Stands for such a cell among the values, since NaN is a missing one.


class _Vocabulary(Generic[T]):
    """Codes and what each stands for. A looser match counts only if it fits a single code."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        known = [(Cell.of(code), meaning) for code, meaning in entries]
        n_spelled = Counter(code.spelling for code, _ in known)
        n_numbered = Counter(code.number for code, _ in known)
        self._by_text = {code.text: meaning for code, meaning in known}
        self._by_spelling = {code.spelling: meaning for code, meaning in known if n_spelled[code.spelling] == 1}
        self._by_number = {
            code.number: meaning
            for code, meaning in known
            if n_numbered[code.number] == 1 and math.isfinite(code.number)
        }

    def find(self, cell: Cell) -> T | None:
        """What the cell stands for: by its exact text, else its spelling, else its number if it is stored as one."""
        found = self._by_text.get(cell.text, self._by_spelling.get(cell.spelling))
        if found is None and cell.stored_as_number:
            return self._by_number.get(cell.number)
        return found


class _Gaps:
    """Codes that mean missing."""

    def __init__(self, codes: MissingCodes) -> None:
        cells = [Cell.of(str(code)) for code in codes]
        self.spellings = {cell.spelling for cell in cells}
        self.numbers = {cell.number for cell in cells if math.isfinite(cell.number)}


class LevelReader:
    """Reads a study's column with levels. A cell's value is its level's position, and any other cell is unreadable."""

    def __init__(self, levels: Sequence[str], missing: MissingCodes, own: ColumnMap, gaps: Set[str] = MISSING) -> None:
        self._levels = _Vocabulary((level, float(number)) for number, level in enumerate(levels))
        self._renamed = _Vocabulary((code, Cell.of(level)) for code, level in own.levels.items())
        self._has_map = bool(own.levels)
        self._study_gaps = _Gaps(missing)
        self._own_gaps = _Gaps(own.missing)
        self._usual_gaps = gaps

    def read(self, column: Column) -> Converted:
        """A batch's column as the positions of its levels."""
        cells, codes = column.distinct
        labelled = _labelled(column.labels)
        labels = _Vocabulary((code.text, label) for code, label in labelled)
        side = self._side(labelled)
        two_faced = {code.spelling for code, _ in labelled} & {label.spelling for _, label in labelled}
        distinct_values = [self._value(cell, labels.find(cell), side, two_faced) for cell in cells]
        values = np.array(distinct_values)[codes]
        unreadable = np.isinf(values)
        values[unreadable] = np.nan
        never = np.zeros(len(values), bool)
        return Converted(values, unreadable, outside=never, censored=never)

    def is_ambiguous(self, column: Column) -> bool:
        """Whether the levels fit the file's codes as well as its labels, with another result."""
        return self._side(_labelled(column.labels)) == "unclear"

    def _side(self, labelled: list[tuple[Cell, Cell]]) -> _Side:
        """Whether the levels mean labels or codes. Labels such as 0, 1, 2 can spell other codes, so it matters."""
        pairs = [(self._level(code), self._level(label)) for code, label in labelled]
        by_code = {level for level, _ in pairs if level is not None and not math.isnan(level)}
        by_label = {level for _, level in pairs if level is not None and not math.isnan(level)}
        if len(by_code) != len(by_label):
            return "code" if len(by_code) > len(by_label) else "label"
        if self._has_map:  # The operator's map is from the site's codes.
            return "code"
        shared = by_code & by_label
        clash = any(code != label and (code in shared or label in shared) for code, label in pairs)
        return "unclear" if clash else "label"

    def _level(self, cell: Cell) -> float | None:
        """The level's position, NaN for one of the study's missing codes, or None."""
        cell = self._renamed.find(cell) or cell
        return math.nan if cell.spelling in self._study_gaps.spellings else self._levels.find(cell)

    def _value(self, cell: Cell, label: Cell | None, side: _Side, two_faced: Set[str]) -> float:
        """One cell's value: its level's position, NaN if it is missing, or `_UNREADABLE`.

        `label` is what a statistics file calls the cell. `two_faced` has the spellings that are a code and a label.
        """
        if cell.spelling in self._own_gaps.spellings:
            return math.nan
        level = self._level(cell)
        if level is not None and math.isnan(level):
            return level
        if label is not None:
            by_label = self._level(label)
            if side == "unclear" and level != by_label:
                return _UNREADABLE
            # The other side stands in where the chosen one is no level, unless it could then be mistaken.
            if side == "label":
                use_label = by_label is not None or cell.spelling in two_faced
            else:
                use_label = level is None and label.spelling not in two_faced
            if use_label:
                level = by_label
        if level is not None:
            return level
        coded = cell.number in self._own_gaps.numbers or cell.number in self._study_gaps.numbers
        return math.nan if coded or (label or cell).spelling in self._usual_gaps else _UNREADABLE


def _labelled(labels: Mapping[float | str, str]) -> list[tuple[Cell, Cell]]:
    """A statistics file's labels, as pairs of a code and its label."""
    return [(Cell.of(str(code), not isinstance(code, str)), Cell.of(label)) for code, label in labels.items()]
