"""pyqtgraph plots that draw what they are given."""
