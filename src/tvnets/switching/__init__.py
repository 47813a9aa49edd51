"""Networks that come back: a Markov-switching vector autoregression."""
