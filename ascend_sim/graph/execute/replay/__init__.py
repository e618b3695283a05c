"""Parts of a run whose tasks are made once and run again."""
