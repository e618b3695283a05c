"""The host's side of a device: memory, tensors, launches, streams and the AICPU."""
