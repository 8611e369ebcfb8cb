"""python -m benchmarks [NAME...] [--check]"""

import argparse
import importlib
import os
import pkgutil
import platform
import sys
from pathlib import Path

from benchmarks.harness import Report

NAMES = [m.name for m in pkgutil.iter_modules([Path(__file__).parent]) if m.name not in ("__main__", "harness")]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time smlab beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; by default, all")
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}; there is {', '.join(NAMES)}")
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    report = Report()
    for name in arguments.names or NAMES:
        print(f"\n{name}")
        try:
            importlib.import_module(f"benchmarks.{name}").report(report)
        except ModuleNotFoundError as error:
            report.verdict(f"needs {error.name}, from the bench group on Python 3.12 or later", False)
    print(f"\n{report.missed} missed")
    return int(arguments.check and report.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
