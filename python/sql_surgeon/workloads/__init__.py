"""One set of indexes for many statements."""
