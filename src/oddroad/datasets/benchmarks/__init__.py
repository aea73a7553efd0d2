"""Readers of the benchmarks that models are measured on. `layouts.open_benchmark` picks one."""
