"""What each SQL function does, as its list of steps."""
