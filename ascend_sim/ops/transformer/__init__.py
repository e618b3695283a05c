"""The schedules of the vendor's fused operators for language models. Each turns sizes into a `Cost`."""
