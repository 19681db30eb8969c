"""`index`: Index Clustering, which finds the groups that gaps in single columns set apart. Start at steps.py."""
