"""The pages under `reports/`: plain files that open offline."""
