"""What a notebook shows: pictures and results that need neither Qt nor a display."""
