"""Trials and searches that are made from vectors."""
