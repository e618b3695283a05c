"""The schedule of the recurrent layers."""
