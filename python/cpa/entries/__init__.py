"""Dictionary entries: their collocates, examples and DMLex."""
