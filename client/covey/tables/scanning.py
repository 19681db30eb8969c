"""Kernels over the bytes of UTF-8 text: split rows into cells, and read plain numbers.

polars' CSV reader pads short rows, lets a stray quote swallow rows, and reads numbers fast only while no cell of a
column is odd. These loops take each cell as it comes, so no cell changes how another is read, or how fast.
"""

import numpy as np

from covey_core.base.arrays import Array
from covey_core.kernels.cpu.jit import kernel

# Why `split_rows` stopped.
FINE, RAGGED, OPEN_QUOTE, SWALLOWED_ROWS = range(4)

# A cell's shape. `1.250` could have a decimal mark or a thousands separator, while `1.25` proves its mark.
BLANK, WHOLE, POINT, COMMA, POINT_OR_GROUP, COMMA_OR_GROUP, OTHER = range(7)
N_SHAPES = 7

_QUOTE, _SPACE, _LINE_FEED, _RETURN, _DOT, _COMMA, _PLUS, _MINUS, _ZERO, _NINE = b'" \n\r.,+-09'
_SMALL_E, _CAPITAL_E = b"eE"
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # Those that are exact as floats.
_EXACT_WHOLE = np.uint64(2**53)
_ROOM_FOR_A_DIGIT = np.uint64(10**18)  # 64 bits hold 19 digits.
_BEYOND_ANY_EXPONENT = 10**9  # A longer exponent stops here, so that it cannot overflow.
_SPLITTER = 2.0**27 + 1  # Veltkamp's factor, which splits the 53 bits of a float in two.
# Per exponent of a float32, the power of ten that puts six of its digits before the point.
_BINARY_EXPONENTS = np.arange(256) - 127
_DECIMAL_EXPONENTS = np.floor(_BINARY_EXPONENTS * np.log10(2)).astype(int)
_SIX_DIGIT_SCALES = _POWERS_OF_TEN[(5 - _DECIMAL_EXPONENTS).clip(0, 21)]  # Ten times 10^21 is the last exact power.


@kernel
def _byte(data: Array, at: int) -> int:
    """The byte at `at`. An unsigned index spares numba its check for a negative one."""
    return int(data[np.uint64(at)])


@kernel
def _ends_line(data: Array, at: int) -> bool:
    """Whether this is the last byte of a line break of any of the three kinds."""
    if _byte(data, at) == _RETURN:
        return at + 1 == len(data) or _byte(data, at + 1) != _LINE_FEED
    return _byte(data, at) == _LINE_FEED


@kernel
def _closing_quote(data: Array, at: int) -> tuple[int, int]:
    """Where the quoted text from `at` ends, or the data's length, and the line breaks within it."""
    n_breaks = 0
    while at < len(data):
        if _byte(data, at) == _QUOTE:
            if at + 1 == len(data) or _byte(data, at + 1) != _QUOTE:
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
    n_inside = 0  # The line's separators within quotes, and outside them.
    n_outside = 0
    for at in range(start, end):
        if _byte(data, at) == _QUOTE:
            quoted = not quoted
        elif _byte(data, at) == separator and not quoted:
            n_outside += 1
        elif _byte(data, at) == separator and separator != _SPACE and _byte(data, at + 1) != _SPACE:
            n_inside += 1  # In prose, a space would have come next.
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
            while _byte(data, at) == _SPACE:
                at += 1
            start = at
            if _byte(data, at) == _QUOTE:
                start = at + 1
                end, inner_breaks = _closing_quote(data, start)
                n_breaks += inner_breaks
                if n_breaks > 0 and not multiline:
                    return n_rows, done, n_lines, OPEN_QUOTE, 0, had_breaks
                if end == len(data):  # The rest of the row is still to come.
                    return n_rows, done, n_lines, FINE, 0, had_breaks
                at = end + 1
                while _byte(data, at) == _SPACE and separator != _SPACE:
                    at += 1
                if _byte(data, at) != separator and _byte(data, at) != _LINE_FEED and _byte(data, at) != _RETURN:
                    return n_rows, done, n_lines, OPEN_QUOTE, 0, had_breaks
            else:
                while _byte(data, at) != separator and _byte(data, at) != _LINE_FEED and _byte(data, at) != _RETURN:
                    at += 1
                end = at
            while end > start and _byte(data, end - 1) <= _SPACE:
                end -= 1
            if n_cells < n_columns:
                starts[n_cells, n_rows] = start
                ends[n_cells, n_rows] = end
            n_cells += 1
            if end > start:
                n_filled = n_cells
            if _byte(data, at) != separator:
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
        quoted = at > 0 and _byte(data, at - 1) == _QUOTE
        while at < ends[cell]:
            joined[length] = _byte(data, at)
            length += 1
            at += 2 if quoted and _byte(data, at) == _QUOTE else 1
        joined[length] = 0
        length += 1
    return length


@kernel
def _exponent(data: Array, at: int, end: int) -> tuple[bool, int]:
    """Whether the bytes are an exponent such as `e-05`, and its value."""
    if _byte(data, at) != _SMALL_E and _byte(data, at) != _CAPITAL_E:
        return False, 0
    at += 1
    negative = at < end and _byte(data, at) == _MINUS
    if negative or (at < end and _byte(data, at) == _PLUS):
        at += 1
    first_digit = at
    exponent = 0
    while at < end and _ZERO <= _byte(data, at) <= _NINE:
        exponent = min(10 * exponent + _byte(data, at) - _ZERO, _BEYOND_ANY_EXPONENT)
        at += 1
    is_exponent = first_digit < at and at == end
    return is_exponent, -exponent if negative else exponent


@kernel
def _halves(value: float) -> tuple[float, float]:
    """Two floats of 26 bits that add up to `value`, so that their products are exact."""
    scaled = value * _SPLITTER
    high = scaled - (scaled - value)
    return high, value - high


@kernel
def _quotient(digits: np.uint64, divisor: float) -> float:
    """The nearest float to `digits / divisor`, also where `digits` is too long to be a float itself."""
    rounded = float(digits)
    quotient = rounded / divisor
    if digits <= _EXACT_WHOLE:
        return quotient
    # Dekker's exact product gives the remainder, which then corrects the last bit.
    product = quotient * divisor
    quotient_high, quotient_low = _halves(quotient)
    divisor_high, divisor_low = _halves(divisor)
    error = quotient_high * divisor_high - product + quotient_high * divisor_low + quotient_low * divisor_high
    error += quotient_low * divisor_low
    lost_digits = float(np.int64(digits - np.uint64(rounded)))
    return quotient + (rounded - product - error + lost_digits) / divisor


@kernel
def scan_numbers(data: Array, starts: Array, ends: Array, values: Array, shapes: Array) -> None:
    """Give each cell its shape, and its value if it is a plain number, with a lone mark as the decimal mark.

    The value is NaN for any other cell, and for a number that is too long, large or small to be exact here.
    Writes `values` and `shapes`, which like `starts` and `ends` are (cells,).
    """
    for cell in range(len(starts)):
        at = int(starts[cell])
        end = int(ends[cell])
        values[cell] = np.nan
        if at == end:
            shapes[cell] = BLANK
            continue
        negative = _byte(data, at) == _MINUS
        at += negative | (_byte(data, at) == _PLUS)  # A branch on the sign would be mispredicted half the time.
        first = at
        mark = -1
        digits = np.uint64(0)
        fits = True
        while at < end:
            byte = _byte(data, at)
            if _ZERO <= byte <= _NINE:
                fits &= bool(digits < _ROOM_FOR_A_DIGIT)
                digits = np.uint64(10) * digits + np.uint64(byte - _ZERO)
            elif mark < 0 and byte in (_DOT, _COMMA):
                mark = at
            else:
                break
            at += 1
        n_decimals = 0 if mark < 0 else at - mark - 1
        n_digits = at - first if mark < 0 else at - first - 1
        is_number, exponent = (True, 0) if at == end else _exponent(data, at, end)
        if n_digits == 0 or not is_number:
            shapes[cell] = OTHER
            continue

        n_before_mark = mark - first
        if n_decimals == 0:
            shapes[cell] = WHOLE
        elif at == end and n_decimals == 3 and 1 <= n_before_mark <= 3 and _byte(data, first) != _ZERO:
            shapes[cell] = POINT_OR_GROUP if _byte(data, mark) == _DOT else COMMA_OR_GROUP
        else:
            shapes[cell] = POINT if _byte(data, mark) == _DOT else COMMA
        power = n_decimals - exponent
        if fits and 0 <= power < len(_POWERS_OF_TEN):
            sign = 1 - 2 * negative  # Again with no branch.
            values[cell] = sign * _quotient(digits, _POWERS_OF_TEN[power])


@kernel
def widen(narrow: Array, values: Array) -> None:
    """Turn float32 into float64 so that 5.7 stays 5.7, and does not become 5.6999998.

    A value becomes the decimal of up to about seven digits that it stands for, if there is one.
    Writes `values`, which like `narrow` is (cells,).
    """
    bits = narrow.view(np.uint32)
    for cell in range(len(narrow)):
        value = np.float64(narrow[cell])
        biased_exponent = (bits[cell] >> 23) & 0xFF
        scale = _SIX_DIGIT_SCALES[biased_exponent]
        shorter = np.rint(value * scale) / scale
        longer = np.rint(value * (10 * scale)) / (10 * scale)
        value = longer if np.float32(longer) == narrow[cell] else value
        values[cell] = shorter if np.float32(shorter) == narrow[cell] else value
