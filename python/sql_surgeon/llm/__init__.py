"""A language model as a source of proposals: how it is called, and what it is told."""
