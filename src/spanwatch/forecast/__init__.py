"""Ice thickness up to 48 hours ahead, its backtest, the watch list and de-icing currents."""
