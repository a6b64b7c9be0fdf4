"""The benchmark: what recording, replaying and sampling cost on real programs."""
