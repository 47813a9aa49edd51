"""Files and frames become a checked, transformed source of row blocks."""
