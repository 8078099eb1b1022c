"""Runs clang-tidy on each C++ source that has been rebuilt since it last passed.

CUDA files are checked as the emulator compiles them, and vector code at one width.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_PRECOMPILED = re.compile(r" (?:-Xclang )?-include(?:-pch)? (?:-Xclang )?(\S*cmake_pch\.hxx)\S*")


def commands_to_check(build: Path) -> list[dict[str, str]]:
    """One for each file."""
    listing = build / "compile_commands.json"
    if not listing.exists():
        raise SystemExit(f"There is no {listing}; run scripts/test first.")
    commands: dict[str, dict[str, str]] = {}
    for command in json.loads(listing.read_text()):
        file = command["file"]
        if (
            file.endswith(".cpp")
            and "site-packages" not in file
            and (file not in commands or "-mavx2" in command["command"])
        ):
            commands[file] = command
    return list(commands.values())


def with_headers_as_a_module(command: str, folder: Path) -> str:
    """clang-tidy cannot read the compiler's precompiled header, but it can cache a module."""
    if (found := _PRECOMPILED.search(command)) is None or not os.path.exists(found[1]):
        return _PRECOMPILED.sub("", command)
    includes = Path(found[1]).read_text()
    name = f"headers_{zlib.crc32(includes.encode())}"
    header, module_map = folder / f"{name}.h", folder / f"{name}.modulemap"
    if not module_map.exists():
        header.write_text(includes)
        module_map.write_text(f'module {name} [system] {{ header "{header.name}" export * }}')
    flags = ["-fmodules", "-fno-implicit-module-maps", f"-fmodules-cache-path={folder}"]
    flags += [f"-fmodule-map-file={module_map}", "-include", str(header)]
    return f"{_PRECOMPILED.sub('', command)} {shlex.join(flags)}"


def check(source: str, built: Path | None, folder: Path) -> bool:
    """`built` is the source's object file, which is newer than any header that it includes."""
    stamp = folder / f"{os.path.relpath(source, ROOT).replace(os.sep, '_')}.passed"
    inputs = [built, ROOT / ".clang-tidy", ROOT / "pyproject.toml"]
    if stamp.exists() and all(
        file and file.stat().st_mtime < stamp.stat().st_mtime for file in inputs
    ):
        return True
    command = [
        "clang-tidy",
        "--quiet",
        f"--config-file={ROOT}/.clang-tidy",
        "-p",
        str(folder),
        source,
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    commands = commands_to_check(build)
    folder = build / "clang-tidy"
    folder.mkdir(exist_ok=True)
    for each in commands:
        each["command"] = with_headers_as_a_module(each["command"], folder)
    (folder / "compile_commands.json").write_text(json.dumps(commands))
    sources: dict[str, Path | None] = {each["file"]: build / each["output"] for each in commands}
    # This build leaves these out. clang-tidy borrows a neighbour's flags for them.
    for file in [*ROOT.glob("src/**/*absent.cpp"), *ROOT.glob("examples/**/*.cpp")]:
        sources.setdefault(str(file), None)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda source: check(source, sources[source], folder), sources))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files passed")
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
