"""One reader for each layout of a data set. `rffi.datasets.opening` chooses among them."""
