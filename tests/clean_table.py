"""One small table, whose values every format must give."""

import numpy as np

from covey_core.study.file import load_study
from support import read_table

NAN = np.nan
STUDY = load_study({"features": {"age": {}, "sex": {"levels": ["fém", "m"]}}})
CLEAN = "age,sex\n61.5,fém\n,m\n1.234,\n"
VALUES = [[61.5, 0], [NAN, 1], [1.234, NAN]]


def assert_reads(source, expected=VALUES, study=STUDY):
    values, reading = read_table(source, study)
    np.testing.assert_allclose(values, expected, rtol=1e-12)
    assert reading.remarks == reading.misreadings == []
    return reading
