"""The comparison of a check's results with the baseline's. It is pure: the workspace makes the runs."""
