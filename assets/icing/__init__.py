"""The icing chain: readings, events, types and curves, forecasts, design loads and pages."""
