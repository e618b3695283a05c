"""What `estimate` works out from several dry runs: batch sizes, a decoder's speed, and the gains of changes."""
