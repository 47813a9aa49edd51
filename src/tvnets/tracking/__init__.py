"""Following a network as rows arrive. Nothing here sees a row before its turn."""
