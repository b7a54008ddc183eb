// Python with a sanitizer's runtime inside, so that it can load an instrumented _core. Preloading
// the runtime instead would force it on every program that a test starts.
#include <Python.h>

// Python frees little at exit.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer looks for this name
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
    return "detect_leaks=0";
}

int main(int count, char** words) { return Py_BytesMain(count, words); }
