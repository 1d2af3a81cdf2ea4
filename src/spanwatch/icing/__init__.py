"""Icing events: cleaning, cutting, shape parameters, types, segments and their weather."""
