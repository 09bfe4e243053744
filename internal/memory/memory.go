// Package memory allocates large columns of numbers so that first use is cheap.
// Touching fresh memory through 4 KiB pages costs more than most kernels do.
package memory

import "unsafe"

// hugePage is the size of a huge page on amd64, and on arm64 with 4 KiB pages.
const hugePage = 2 << 20

// Make is make([]T, n), backed by huge pages where that helps and the system allows.
func Make[T any](n int) []T {
	column := make([]T, n)
	size := n * int(unsafe.Sizeof(column[0]))
	if size >= 2*hugePage {
		bytes := unsafe.Slice((*byte)(unsafe.Pointer(&column[0])), size)
		bytes = bytes[-uintptr(unsafe.Pointer(&bytes[0]))%hugePage:]
		adviseHuge(bytes[:len(bytes)/hugePage*hugePage])
	}
	return column
}

// Resize returns a slice of n items, with any contents. It reuses the memory of scratch if it can.
func Resize[T any](scratch []T, n int) []T {
	if n > cap(scratch) {
		return Make[T](max(n, 2*cap(scratch)))[:n]
	}
	return scratch[:n]
}

// Concat is slices.Concat into memory from Make.
func Concat[T any](columns ...[]T) []T {
	size := 0
	for _, column := range columns {
		size += len(column)
	}
	joined := Make[T](size)[:0]
	for _, column := range columns {
		joined = append(joined, column...)
	}
	return joined
}
