//go:build !linux

package memory

func adviseHuge(_, _ uintptr) {}
