"""Views of one diagnosis."""
