// Package memory allocates large columns of numbers so that first use is cheap.
// Touching fresh memory through 4 KiB pages costs more than most kernels do.
package memory

import "unsafe"

// hugePage is the size of a huge page on amd64, and on arm64 with 4 KiB pages.
const hugePage = 2 << 20

// Make is make([]T, n) for numbers, backed by huge pages where that helps and the system allows.
func Make[T ~float64 | ~float32 | ~int32 | ~uint32 | ~int | ~uint8](n int) []T {
	column := make([]T, n)
	size := n * int(unsafe.Sizeof(T(0)))
	if size >= 2*hugePage {
		bytes := unsafe.Slice((*byte)(unsafe.Pointer(&column[0])), size)
		bytes = bytes[-uintptr(unsafe.Pointer(&bytes[0]))%hugePage:]
		adviseHuge(bytes[:len(bytes)/hugePage*hugePage])
	}
	return column
}
