"""What a result says and looks like: sentences, tables and figures. It imports no Qt."""
