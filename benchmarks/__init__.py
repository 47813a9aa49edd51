"""Speed, and in `calibration` the error rates. This file keeps installed packages of the same name from hiding it."""
