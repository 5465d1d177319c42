"""Whose code a library or a function is, by its name on Linux, Windows, macOS, Solaris or AIX."""

import re

# The C and C++ runtimes, the dynamic linker, the system calls, and the allocators that are preloaded in libc's place.
RUNTIME_LIBRARY = re.compile(
    r"(libc|libc_psr|libm|libdl|librt|libpthreads?|libthread|libgcc_s|libstdc\+\+|libc\+\+(abi)?|ld|ld64|linux-vdso"
    r"|libjemalloc|libtcmalloc\w*|libmimalloc|libumem|libmtmalloc|libsystem\w*|libdyld|libobjc"
    r"|ntdll|kernel32|kernelbase|ucrtbased?|msvc[rp]\w*|vcruntime\w*|rpcrt4|sechost|advapi32|user32|win32u|gdi32\w*"
    r"|ws2_32|mswsock|iphlpapi|nsi|ole32|oleaut32|combase|shell32|shlwapi|libdispatch)[-.]"
    r"|(\[vdso\]|dyld|CoreFoundation|Foundation|AppKit)$",
    re.IGNORECASE,
)
JDK_LIBRARY = re.compile(
    r"(lib)?(java|zip|net|nio|jimage|verify|instrument|jdwp|dt_socket|management(_ext)?|attach|extnet|sunec|sunmscapi"
    r"|j2(pkcs11|gss|pcsc)|awt(_\w+)?|mawt|lwawt|osxapp|fontmanager|t2k|lcms|javajpeg|mlib_image|jsound|splashscreen)"
    r"\.(so|dll|dylib)$",
    re.IGNORECASE,
)
GRAPHICS_DRIVER = re.compile(
    r"nvoglv|nvd3dum|libnvidia-e?glcore|atio(6a|gl)xx|atig6|amdvlk|ig\w{1,6}icd(32|64)|igdumd|\w+_dri\.so|libgallium",
    re.IGNORECASE,
)
# The stubs that work on whatever addresses they are given: stubGenerator_*.cpp, JDK 6 to 25.
COPY_STUB = re.compile(r"arraycopy|_fill\b|copy_longs|setmemory|updateBytes(CRC32|Adler32)|StubRoutines \(2\)")
LOADS_LIBRARY = re.compile(r"(java\.lang\.ClassLoader\$NativeLibrary|jdk\.internal\.loader\.\w*NativeLibraries)\.load")
FAILED_CHECK = re.compile(r"MacroAssembler::debug")  # Generated code calls it where it should never get.
RAISES = re.compile(r"_*(pthread_kill\w*|raise|gsignal|lwp_kill)$")
ALLOCATES = re.compile(r"_*(GI_+)?(libc_|int_)?(c?free|[mc]alloc(_consolidate)?|realloc|unlink_chunk)\b")
UNSAFE_FUNCTION = re.compile(r"Unsafe_(Get|Put|Set(?!Priority)|Copy|CompareAnd|FreeMemory|ReallocateMemory)")

# HotSpot's classes of thread, VM operations, functions and source files, JDK 6 to 25.
COLLECTOR_THREAD = re.compile(r"GCTaskThread|ConcurrentGCThread|GangWorker|WorkerThread")
COLLECTOR_OPERATION = re.compile(r"G1|CGC|CMS|Shenandoah|[ZX][A-Z]|ParallelGC|Serial|GenCollect|CollectFor")
COLLECTOR_FUNCTION = re.compile(
    r"(G1|PS|CMS|Shenandoah|[ZX](?=[A-Z][a-z])|Par(New|Scan|Compaction|allelScavenge)|DefNew|(Gen)?MarkSweep|SerialFull"
    r"|ConcurrentMark|CompactibleFreeListSpace|GenCollectedHeap|ReferenceProcessor|GCTaskThread)\w*(<|::(?!print))"
)
COLLECTOR_SOURCE = re.compile(r"(g1|ps|z|shenandoah|parNew|defNew)[A-Z]|concurrentMark|heapRegion|referenceProcessor")
COMPILER_THREAD = re.compile(r"(C1|C2|JVMCI)?[- ]?(native )?CompilerThread")
COMPILER_FUNCTION = re.compile(
    r"(Phase[A-Z]\w*|Compile|Compilation|C2Compiler|\w*Node|Type[A-Z]\w*|Matcher|Parse|GraphKit|ConnectionGraph"
    r"|IdealLoopTree|SuperWord|GraphBuilder|LinearScan|LIR\w+|ci[A-Z]\w*)::"
)
COMPILER_SOURCE = re.compile(r"c1_|ci[A-Z]|\w*node\.|loop|compile\.|chaitin|matcher|phaseX|escape|superword|type\.")
