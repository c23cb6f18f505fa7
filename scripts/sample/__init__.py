"""The parts of `make_sample.py`: the photo, scenes composed from it, and a small detector."""
