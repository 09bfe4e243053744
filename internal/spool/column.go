package spool

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const numberSize = 8

// ColumnWriter writes numbers to a temporary file, for a Column.
type ColumnWriter struct {
	file  *os.File
	out   *bufio.Writer
	count int
}

// NewColumnWriter returns nil if no temporary file can be made.
func NewColumnWriter() *ColumnWriter {
	file, err := unnamedFile("")
	if err != nil {
		return nil
	}
	return &ColumnWriter{file: file, out: bufio.NewWriterSize(file, 256<<10)}
}

// Append adds numbers. An error is kept for Column.
func (w *ColumnWriter) Append(numbers []float64) {
	w.count += len(numbers)
	_, _ = w.out.Write(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), numberSize*len(numbers)))
}

// Column ends the writing, of at least one number.
func (w *ColumnWriter) Column() (*Column, error) {
	var mapped []byte
	err := w.out.Flush()
	if err == nil {
		mapped, err = unix.Mmap(int(w.file.Fd()), 0, numberSize*w.count, unix.PROT_READ, unix.MAP_SHARED)
	}
	if err = errors.Join(err, w.file.Close()); err != nil {
		return nil, fmt.Errorf("keeping the model's numbers in a temporary file, in the folder that TMPDIR names: %w", err)
	}
	c := &Column{mapped: mapped, numbers: unsafe.Slice((*float64)(unsafe.Pointer(&mapped[0])), w.count)}
	runtime.AddCleanup(c, func(mapped []byte) { _ = unix.Munmap(mapped) }, mapped)
	return c, nil
}

// Column is numbers in a temporary file, which are read in any order at nearly the speed of memory. The
// file is mapped for as long as the column is in use, so its numbers are only ever copied out. It is safe for concurrent use.
type Column struct {
	mapped  []byte
	numbers []float64
	// crossed counts the ends of stretches that reads have passed, which samples how much was read.
	crossed atomic.Int64
}

// Read fills dst with the numbers from an index on.
func (c *Column) Read(dst []float64, first int) {
	// The pages that were read are given back to the system's cache after about this many stretches.
	const stretchBits, stretches = 17, 32
	copy(dst, c.numbers[first:first+len(dst)])
	if ends := int64((first+len(dst))>>stretchBits - first>>stretchBits); ends > 0 && c.crossed.Add(ends) >= stretches {
		c.crossed.Store(0)
		_ = unix.Madvise(c.mapped, unix.MADV_DONTNEED)
	}
	runtime.KeepAlive(c)
}
