# Runs nvcc, and keeps what it says of each kernel's registers and spills beside the object file,
# where benchmarks/cuda_kernels.py finds it. Only the rest, such as warnings, is shown.
for argument; do
  [ "$previous" = -o ] && log=$argument.log
  previous=$argument
done
"$@" >"$log" 2>&1
status=$?
grep -Ev '^ptxas info|^ +[0-9]+ bytes stack frame' "$log" >&2
exit $status
