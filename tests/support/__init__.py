"""What the tests and the benchmarks share: fixtures, mocks and independent oracles."""
