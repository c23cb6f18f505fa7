"""Widgets that know nothing of the window's state."""
