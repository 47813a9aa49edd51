"""One numerical problem per file: moments or arrays in, arrays out."""
