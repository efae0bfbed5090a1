"""Commit messages and branch names."""
