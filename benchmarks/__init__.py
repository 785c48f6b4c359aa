"""Speed beside the fastest peers. Run `python -m benchmarks DATA [NAME...]`."""
