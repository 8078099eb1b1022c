"""Builds pathsum offline, runs every GPU test and benchmark, and writes one report.

It needs nvcc and a Python with PyTorch, changes neither, and stops within ten minutes.
"""

import argparse
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/gpu"
WHEELS = ROOT / ".wheels"
TOOLS = ["scikit-build-core", "nanobind", "cmake", "ninja", "pytest", "ml_dtypes"]
BENCHMARKS = [
    "ctc_gpu.py",
    "mmi_gpu.py",
    "transducer_gpu.py",
    "align_gpu.py",
    "automata_gpu.py",
    "decoding_gpu.py",
]

# Seconds from the start by which each stage must end.
BUILD_ENDS, TESTS_END, BENCHMARKS_END = 240, 480, 585

PIP_INSTALL = [sys.executable, "-m", "pip", "install", "--no-index", "--upgrade", "--quiet"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
START = time.monotonic()


@dataclass
class Step:
    name: str
    verdict: str
    seconds: float = 0
    output: str = ""


def run(name: str, command: list[str], ends: float, **variables: str) -> Step:
    """Stops the command, and all that it started, at its stage's end."""
    began = time.monotonic()
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(
            [f"{BUILD}/package", f"{BUILD}/tools", os.getenv("PYTHONPATH", "")]
        ),
        "PATH": os.pathsep.join([f"{BUILD}/tools/bin", os.environ["PATH"]]),
        "PYTHONUNBUFFERED": "1",
        **variables,
    }
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=environment,
        text=True,
        errors="replace",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=max(START + ends - began, 1))[0]
            verdict = "passed" if process.returncode == 0 else "FAILED"
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output, verdict = process.communicate()[0], "OUT OF TIME"
    print(f"{name}: {verdict}", flush=True)
    return Step(name, verdict, time.monotonic() - began, output)


def build() -> list[Step]:
    steps = []
    missing = [
        tool
        for tool in TOOLS
        if not (importlib.util.find_spec(tool.replace("-", "_")) or shutil.which(tool))
    ]
    if missing and WHEELS.is_dir():
        install = [*PIP_INSTALL, "--find-links", str(WHEELS), "--target", f"{BUILD}/tools"]
        # pathsum and PyTorch must see the NumPy that is already there.
        wheels = [
            str(wheel) for wheel in WHEELS.glob("*.whl") if not wheel.name.startswith("numpy-")
        ]
        steps.append(run("build tools", [*install, "--no-deps", *wheels], BUILD_ENDS))
    elif missing:
        return [
            Step("build tools", "FAILED", output=f"Missing: {', '.join(missing)}. See --download.")
        ]
    settings = [f"build-dir={BUILD}/cmake", "cmake.define.PATHSUM_CUDA=ON"]
    if shutil.which("nvidia-smi"):
        settings.append("cmake.define.CMAKE_CUDA_ARCHITECTURES=native")
    install = [*PIP_INSTALL, "--no-build-isolation", "--no-deps", "--target", f"{BUILD}/package"]
    return [
        *steps,
        run(
            "build",
            [*install, *(f"--config-settings={each}" for each in settings), "."],
            BUILD_ENDS,
            CUDAFLAGS="-lineinfo",
        ),
    ]


def sanitize(tool: str) -> Step:
    name = f"compute-sanitizer {tool}"
    beside_nvcc = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").parent
    sanitizer = shutil.which(
        "compute-sanitizer", path=f"{beside_nvcc}{os.pathsep}{os.environ['PATH']}"
    )
    if sanitizer is None:
        return Step(name, "FAILED", output="compute-sanitizer is not installed.")
    command = [sanitizer, "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
    tests = [*PYTEST, "-m", "gpu and not slow and not needs_caching_allocator"]
    if tool == "initcheck":
        # It must watch every kernel that writes, so leave PyTorch's out.
        tests += ["tests/ctc", "tests/graph_sums/test_graph_score.py"]
    else:
        tests += ["--ignore", "tests/fronts"]  # the same kernels, behind slow imports
        command += ["--kernel-name", "kns=pathsum"]
    return run(name, [*command, *tests], TESTS_END, PYTORCH_NO_CUDA_MEMORY_CACHING="1")


def check() -> list[Step]:
    steps = build()
    if any(step.verdict != "passed" for step in steps):
        return steps
    steps.append(
        run("kernels", [sys.executable, "benchmarks/cuda_kernels.py", f"{BUILD}/cmake"], TESTS_END)
    )
    # Without this, every test would pass by being skipped.
    find_gpu = (
        "import pathsum, torch; print(pathsum.backends()['cuda']); "
        "assert pathsum.backends()['cuda'].usable and torch.cuda.is_available(), 'no usable GPU'; "
        "print(torch.cuda.get_device_name(), torch.__version__)"
    )
    steps.append(run("finding a GPU", [sys.executable, "-c", find_gpu], TESTS_END))
    if steps[-1].verdict != "passed":
        return steps
    steps.append(
        run(
            "self-check",
            [sys.executable, "-c", "import pathsum; print(pathsum.self_check())"],
            TESTS_END,
        )
    )
    with ThreadPoolExecutor() as pool:
        tests = pool.submit(run, "tests", [*PYTEST, "-m", "gpu"], TESTS_END)
        sanitized = pool.map(sanitize, ["memcheck", "racecheck", "synccheck", "initcheck"])
        steps += [tests.result(), *sanitized]
    return steps + [
        run(name, [sys.executable, f"benchmarks/{name}"], BENCHMARKS_END) for name in BENCHMARKS
    ]


def write_report(steps: list[Step], path: Path) -> None:
    lines = [
        f"# GPU report, {time.strftime('%Y-%m-%d')}",
        "",
        "| step | result | seconds |",
        "|---|---|--:|",
    ]
    lines += [f"| {step.name} | {step.verdict} | {step.seconds:.0f} |" for step in steps]
    for step in steps:
        output = step.output.strip()
        if len(output) > 30_000:
            output = f"{output[:15_000]}\n...\n{output[-15_000:]}"
        if output:
            lines += ["", f"## {step.name}", "", "````", output, "````"]
    unfinished = path.with_name(f".{os.getpid()}.{path.name}")
    unfinished.write_text("\n".join(lines) + "\n", encoding="utf-8")
    unfinished.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    parser.add_argument(
        "--download",
        action="store_true",
        help="only fetch the build and test tools into .wheels/, for an offline machine",
    )
    options = parser.parse_args()
    if options.download:
        raise SystemExit(
            subprocess.call([sys.executable, "-m", "pip", "download", "--dest", WHEELS, *TOOLS])
        )
    options.report.parent.mkdir(parents=True, exist_ok=True)
    steps = check()
    write_report(steps, options.report)
    print(f"The report is in {options.report}")
    raise SystemExit(any(step.verdict != "passed" for step in steps))


if __name__ == "__main__":
    main()
