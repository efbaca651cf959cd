"""Run all speed benchmarks and write the table in docs/speed.md; or print those named."""

import os
import platform
import subprocess
import sys
from importlib import import_module
from pathlib import Path

PAGE, MARK = Path(__file__).parents[1] / "docs/speed.md", "<!-- make bench -->"
HEADER = "| Task | medclf | Peer | Peer's time | Ratio | Aim |\n|---|---|---|---|---|---|"


def processor():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    flags = next((line.split() for line in lines if line.startswith("flags")), [])
    widest = next((flag for flag in ("avx512_bf16", "avx512f", "avx2") if flag in flags), None)
    return (names[0] if names else platform.processor()) + (f", with {widest}" if widest else "")


def main(names):
    if names[:1] == ["--rows"]:
        for row in import_module(f"speed_{names[1]}").run():
            print(row, flush=True)
        return
    found = sorted(path.stem[6:] for path in Path(__file__).parent.glob("speed_*.py"))
    cores, version = os.cpu_count(), platform.python_version()
    lines = [f"Measured on {cores} cores of: {processor()}. Python {version}.", "", HEADER]
    print(*lines, sep="\n", flush=True)
    failed = []
    for name in names or found:  # a process each, so that none inherits another's threads
        command = [sys.executable, __file__, "--rows", name]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as running:
            for line in running.stdout:
                print(line, end="", flush=True)
                lines.append(line.rstrip())
        failed += [name] if running.returncode else []
    if failed:
        sys.exit(f"{PAGE.name} is unchanged, since these failed: {' '.join(failed)}")
    if not names:
        before, _, after = PAGE.read_text().split(MARK)
        PAGE.write_text("\n".join([before + MARK, *lines, MARK + after]))


if __name__ == "__main__":
    main(sys.argv[1:])
