"""One source of scores on one data set, and the report of it."""
