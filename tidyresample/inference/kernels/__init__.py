"""Statistics as array work on many replicates at once. NaN is missing in, and undefined out."""
