// CMake needs a source file in the target that owns the precompiled header: see fast_build.cmake.
