"""Declarations of the warehouse's tables."""
