"""`modes`: cover the rows with small cells, then join the cells that no valley in the density keeps apart.

steps.py is the outline, and docs/modes.md describes the method in full. Its words each have one meaning:

    cell      The rows that are nearest to one centre. There are many more cells than clusters.
    part      A set of cells. Each cell starts as a part, and the parts that joining leaves are the clusters.
    pile      The rows that share one point in the columns that have only a few values. No part spans two piles.
    boundary  Where two neighbouring parts meet. Sites send a histogram of the rows' distances from it.
    valley    A run of that histogram's bins, near the boundary, that is less dense than a peak on either side of it.
    contact   The density of rows at a boundary.
    tie       How strongly two parts belong together: their contact, relative to their sizes and their distance.
    cut       A test of one column, such as `age >= 60`, that takes the place of boundaries in the rule.
"""
