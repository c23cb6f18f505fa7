"""The window. State flows one way: widget, `State`, worker, `State`, panels."""
