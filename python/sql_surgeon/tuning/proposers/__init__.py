"""The sources of proposals. Each adds its own to a Search, and none decides."""
