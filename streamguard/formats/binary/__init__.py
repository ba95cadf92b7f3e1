"""Files that are not text, each opened by its library as a table of typed columns."""
