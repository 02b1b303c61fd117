import sys
from pathlib import Path

# The tests score the same simulated paths as the benchmarks.
sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))
