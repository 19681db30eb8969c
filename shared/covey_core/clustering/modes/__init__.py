"""`modes`: cover the rows with small cells, then join the cells that no valley in the density keeps apart."""
