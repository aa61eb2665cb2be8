"""Run every benchmark, or those named, each in a process of its own: `python -m perf [NAME ...]`."""

import os
import platform
import subprocess
import sys
from pathlib import Path

names = sys.argv[1:] or sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))
print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores\n")
failed = []
for name in names:
    print(f"## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"perf.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
