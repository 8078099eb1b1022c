# Shared by the scripts that build and test the C++ library.

# Installs Debian's packages, unless the command in the first argument succeeds without them.
install_unless() {
  eval "$1" >/dev/null 2>&1 && return
  if ! command -v apt-get >/dev/null; then
    echo "This needs what Debian calls ${*:2}. Install that, and run this again." >&2
    exit 1
  fi
  echo "Installing ${*:2} with apt."
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  [[ "${*:2}" != *:arm64* ]] || "${as_root[@]}" dpkg --add-architecture arm64
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq "${@:2}"
}

install_googletest() {
  install_unless 'echo "#include <gmock/gmock.h>" | "${CXX:-c++}" -std=c++20 -E -x c++ -' \
    libgtest-dev libgmock-dev
}

install_clang() {
  install_unless 'ls "$(clang++ -print-runtime-dir)"/libclang_rt.fuzzer*' clang libclang-rt-dev llvm
}

# Builds a target of the tests, without CUDA or Python. The arguments are the build folder, the
# target, and any more for CMake.
build_cpp() {
  echo "Building $2 in $1; the first time takes a few minutes."
  cmake -S . -B "$1" -G Ninja -DPATHSUM_TESTS=ON -DPATHSUM_CUDA=OFF "${@:3}" >/dev/null
  cmake --build "$1" --target "$2" -- --quiet
}

# The arguments are the build folder, the target, and the list for -fsanitize.
build_sanitized() {
  install_clang
  build_cpp "$1" "$2" -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_CXX_FLAGS="-O1 -g1 -fno-omit-frame-pointer -fsanitize=$3 -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
}

# The fuzzer and the tests share this build.
build_with_address_sanitizer() {
  build_sanitized build/address "$1" address,undefined,float-cast-overflow,fuzzer-no-link
}

# Builds examples/cpp as a user's project. The arguments are its build folder, and any more for CMake.
test_cpp_examples() {
  cmake -S examples/cpp -B "$1" -G Ninja "${@:2}" >/dev/null
  cmake --build "$1" -- --quiet
  diff <("$1/ctc_example") <(echo 1.50408 5.49306)
  # tests/test_cpp_example.py runs the other.
  test -x "$1/decode_example"
}
