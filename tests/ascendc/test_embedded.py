"""`exec` called from a Python program that has other native libraries loaded."""

import os
import subprocess
import sys

from support import ROOT

PROGRAM = """
#include <cstdio>
struct Last { ~Last() { printf("destroyed"); } } last;
int main() { return 7; }
"""


def test_it_ends_beside_onnxruntime(tmp_path):
    (tmp_path / "p.asc").write_text(PROGRAM)
    script = "import onnxruntime, ascend_sim.cli as c; exit(c.main(['exec', 'p.asc', '--soc', 'Ascend910B4']))"
    environment = os.environ | {
        "ASCEND_SIM_CACHE": str(tmp_path),
        "PYTHONPATH": os.environ.get("PYTHONPATH", str(ROOT)),
    }
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout) == (7, "destroyed"), done.stderr
