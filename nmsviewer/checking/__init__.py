"""Checking someone's own NMS against ours: a function, or the boxes that a program kept."""
