"""Charts, the report, summaries and exports."""
