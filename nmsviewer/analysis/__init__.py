"""Questions asked of a whole dataset: reports, sweeps, tuning, diagnosis and comparison."""
