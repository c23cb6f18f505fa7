"""Decoding a network's raw output into boxes, scores and labels."""
