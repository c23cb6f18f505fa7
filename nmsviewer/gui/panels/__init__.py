"""The parts of the window. Each watches the state, and none calls another."""
