"""One reader for icing exports, thermal logs and weather forecasts."""
