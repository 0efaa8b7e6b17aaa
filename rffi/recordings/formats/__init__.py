"""One module for each file format of IQ. `rffi.recordings.opening` chooses among them."""
