"""The file of labels that a site or an analyst opens in a spreadsheet."""

import numpy as np
import polars as pl

from covey.files import write_labels


def test_ids_stay_text_in_a_labels_file(tmp_path):
    write_labels(tmp_path / "labels.csv", np.arange(3), pl.Series("+id", ["=1+1", "-5", "007"]))
    assert (tmp_path / "labels.csv").read_text() == "'+id,cluster\n'=1+1,0\n-5,1\n007,2\n"
