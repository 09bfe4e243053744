package memory

import "golang.org/x/sys/unix"

// adviseHuge is only advice: on a kernel without huge pages the memory works as it is.
func adviseHuge(start, end uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_HUGEPAGE)
}
