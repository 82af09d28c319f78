"""Drafting a plan."""
