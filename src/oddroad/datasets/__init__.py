"""Readers of benchmarks. Researchers import them from here."""
