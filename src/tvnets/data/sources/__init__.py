"""Where blocks of rows come from: memory, a file or a cluster."""
