"""The photo and its boxes."""
