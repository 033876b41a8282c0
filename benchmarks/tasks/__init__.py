"""The worlds that the benchmarks play, and the peers that play them too."""
