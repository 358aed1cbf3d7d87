/* Wine 8 lacks this library of Windows, from which every Rust program takes its random bytes. For tests only. */

#include <windows.h>

/* The exported name of RtlGenRandom. */
BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG length);

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T length) {
    return length <= MAXDWORD && SystemFunction036(buffer, (ULONG)length);
}
