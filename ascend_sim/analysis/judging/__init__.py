"""Judges outputs against their float32 counterparts: as numbers, as sets of detections, and as class scores."""
