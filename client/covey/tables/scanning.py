"""Kernels over the bytes of UTF-8 text: split rows into cells, and read plain numbers.

polars' CSV reader pads short rows, lets a stray quote swallow rows, and reads numbers fast only while no cell of a
column is odd. These loops take each cell as it comes, so no cell changes how another is read, or how fast.
"""

import numpy as np

from covey_core.kernels.arrays import Array
from covey_core.kernels.jit import kernel

# Why `split_rows` stopped.
FINE, RAGGED, OPEN_QUOTE, SWALLOWED_ROWS = range(4)

# A cell's shape. `1.250` could have a decimal mark or a thousands separator, while `1.25` proves its mark.
BLANK, WHOLE, POINT, COMMA, POINT_OR_GROUP, COMMA_OR_GROUP, OTHER = range(7)
N_SHAPES = 7

_QUOTE, _SPACE, _LINE_FEED, _RETURN, _DOT, _COMMA, _PLUS, _MINUS, _ZERO, _NINE = b'" \n\r.,+-09'
_SMALL_E, _CAPITAL_E = b"eE"
# Up to 15 digits and their power of ten are exact as floats, so one division rounds correctly.
_EXACT_DIGITS = 15
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_EXACT_DIGITS + 1)])


@kernel
def _ends_line(data: Array, at: int) -> bool:
    """Whether this is the last byte of a line break of any of the three kinds."""
    if data[at] == _RETURN:
        return bool(at + 1 == len(data) or data[at + 1] != _LINE_FEED)
    return bool(data[at] == _LINE_FEED)


@kernel
def _closing_quote(data: Array, at: int) -> tuple[int, int]:
    """Where the quoted text from `at` ends, or the data's length, and the line breaks within it."""
    n_breaks = 0
    while at < len(data):
        if data[at] == _QUOTE:
            if at + 1 == len(data) or data[at + 1] != _QUOTE:
                break
            at += 1
        elif _ends_line(data, at):
            n_breaks += 1
        at += 1
    return at, n_breaks


@kernel
def _takes_in_a_row(data: Array, start: int, end: int, separator: int, n_columns: int) -> bool:
    """Whether a later line of a row of several lines would be a whole row by itself."""
    quoted = False
    first_line = True
    n_inside = 0
    n_outside = 0
    for at in range(start, end):
        if data[at] == _QUOTE:
            quoted = not quoted
        elif data[at] == separator and not quoted:
            n_outside += 1
        elif data[at] == separator and separator != _SPACE and data[at + 1] != _SPACE:  # Prose has a space next.
            n_inside += 1
        elif _ends_line(data, at):
            if not first_line and n_inside > 0 and n_inside + n_outside == n_columns - 1:
                return True
            first_line = False
            n_inside = 0
            n_outside = 0
    return False


@kernel
def split_rows(
    data: Array, separator: int, n_spare: int, multiline: bool, starts: Array, ends: Array, lines: Array
) -> tuple[int, int, int, int, int, bool]:
    """Find the cells of the whole rows in `data`, which ends with a line break, until `lines` is full.

    `starts` and `ends` are (columns, rows), and get each cell's bytes without its quotes. `lines` gets each row's
    line, from 0. A quote counts only at the start of a cell. Blank rows are passed over, unless there is one column.

    Returns the rows, bytes and lines done; why it stopped; a ragged row's cells; and whether a cell had line breaks.
    """
    n_columns = len(starts)
    n_rows = 0
    n_lines = 0
    done = 0
    had_breaks = False
    while done < len(data) and n_rows < len(lines):
        at = done
        n_cells = 0
        n_filled = 0  # Up to the last cell that is not blank.
        n_breaks = 0
        while True:
            while data[at] == _SPACE:
                at += 1
            start = at
            if data[at] == _QUOTE:
                start = at + 1
                end, inner_breaks = _closing_quote(data, start)
                n_breaks += inner_breaks
                if n_breaks > 0 and not multiline:
                    return n_rows, done, n_lines, OPEN_QUOTE, 0, had_breaks
                if end == len(data):  # The rest of the row is still to come.
                    return n_rows, done, n_lines, FINE, 0, had_breaks
                at = end + 1
                while data[at] == _SPACE and separator != _SPACE:
                    at += 1
                if data[at] != separator and data[at] != _LINE_FEED and data[at] != _RETURN:
                    return n_rows, done, n_lines, OPEN_QUOTE, 0, had_breaks
            else:
                while data[at] != separator and data[at] != _LINE_FEED and data[at] != _RETURN:
                    at += 1
                end = at
            while end > start and data[end - 1] <= _SPACE:
                end -= 1
            if n_cells < n_columns:
                starts[n_cells, n_rows] = start
                ends[n_cells, n_rows] = end
            n_cells += 1
            if end > start:
                n_filled = n_cells
            if data[at] != separator:
                break
            at += 1
        at += 1 if _ends_line(data, at) else 2

        if n_breaks > 0:
            had_breaks = True
            if _takes_in_a_row(data, done, at, separator, n_columns):
                return n_rows, done, n_lines, SWALLOWED_ROWS, 0, had_breaks
        if n_filled > 0 or n_columns == 1:
            if n_cells < n_columns or n_cells > n_columns + n_spare or n_filled > n_columns:
                return n_rows, done, n_lines, RAGGED, n_cells, had_breaks
            lines[n_rows] = n_lines
            n_rows += 1
        n_lines += 1 + n_breaks
        done = at
    return n_rows, done, n_lines, FINE, 0, had_breaks


@kernel
def join_cells(data: Array, starts: Array, ends: Array, joined: Array) -> int:
    """Copy cells into `joined`, each with a zero byte after it and its doubled quotes undone. Returns the length."""
    length = 0
    for cell in range(len(starts)):
        at = starts[cell]
        quoted = at > 0 and data[at - 1] == _QUOTE
        while at < ends[cell]:
            joined[length] = data[at]
            length += 1
            at += 2 if quoted and data[at] == _QUOTE else 1
        joined[length] = 0
        length += 1
    return length


@kernel
def _is_exponent(data: Array, at: int, end: int) -> bool:
    if data[at] != _SMALL_E and data[at] != _CAPITAL_E:
        return False
    at += 1
    if at < end and (data[at] == _PLUS or data[at] == _MINUS):
        at += 1
    first_digit = at
    while at < end and _ZERO <= data[at] <= _NINE:
        at += 1
    return first_digit < at == end


@kernel
def scan_numbers(data: Array, starts: Array, ends: Array, values: Array, shapes: Array) -> None:
    """Give each cell its shape, and its value if it is a plain number, with a lone mark as the decimal mark.

    The value is NaN for any other cell, and for a number with an exponent or too many digits to be exact here.
    """
    for cell in range(len(starts)):
        at = starts[cell]
        end = ends[cell]
        values[cell] = np.nan
        if at == end:
            shapes[cell] = BLANK
            continue
        negative = data[at] == _MINUS
        if negative or data[at] == _PLUS:
            at += 1
        first = at
        mark = -1
        digits = 0.0
        while at < end:
            if _ZERO <= data[at] <= _NINE:
                digits = 10 * digits + (data[at] - _ZERO)
            elif mark < 0 and (data[at] == _DOT or data[at] == _COMMA):
                mark = at
            else:
                break
            at += 1
        n_decimals = 0 if mark < 0 else at - mark - 1
        n_digits = at - first if mark < 0 else at - first - 1

        if n_digits == 0 or (at < end and not _is_exponent(data, at, end)):
            shapes[cell] = OTHER
            continue
        if n_decimals == 0:
            shapes[cell] = WHOLE
        elif at == end and n_decimals == 3 and 1 <= mark - first <= 3 and data[first] != _ZERO:
            shapes[cell] = POINT_OR_GROUP if data[mark] == _DOT else COMMA_OR_GROUP
        else:
            shapes[cell] = POINT if data[mark] == _DOT else COMMA
        if at == end and n_digits <= _EXACT_DIGITS:
            values[cell] = (-digits if negative else digits) / _POWERS_OF_TEN[n_decimals]
