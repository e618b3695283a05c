import os
import subprocess
import sys

from support import ROOT


def test_the_benchmark_reaches_every_verdict():
    """At this size the verdicts mean nothing, but each result is still compared with NumPy's."""
    command = [sys.executable, ROOT / "bench" / "throughput.py", "--elements", "5000", "--rounds", "1"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert sum(line.endswith(("met", "MISSED")) for line in done.stdout.splitlines()) == 6, done.stderr
    assert "AI_CPU" in done.stdout
