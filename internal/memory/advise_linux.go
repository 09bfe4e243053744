package memory

import "golang.org/x/sys/unix"

// adviseHuge is only advice: on a kernel without huge pages the memory works as it is.
func adviseHuge(pages []byte) { _ = unix.Madvise(pages, unix.MADV_HUGEPAGE) }
