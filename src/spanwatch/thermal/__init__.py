"""Conductor temperature and line ratings: physics, learned models and the twin."""
