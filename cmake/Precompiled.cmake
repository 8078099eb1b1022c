# Parsing the standard headers would take a third of the build, so a large target does it once.
# `scripts/test-cpp clang` builds without them, and so notices a missing #include.

# Any further arguments are more headers that most of the target's files include.
function(pathsum_precompile_headers target)
  set(headers algorithm array atomic bit cmath cstring filesystem functional limits memory mutex
              numeric optional span sstream string unordered_map variant vector ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()
