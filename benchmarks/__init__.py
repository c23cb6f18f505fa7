"""Speed beside other libraries. Run `python -m benchmarks`; the peers are the `bench` extra."""
