package format

import (
	"bytes"
	"io"
	"iter"
	"sync"
)

// inOrder yields tasks in the order in which begin made them, each after work has
// run on it, on up to that many goroutines. A task's memory is used again once the
// loop's body is done with it, so memory stays bounded. begin is called in the
// caller's goroutine, and returns false when there is no more to do.
func inOrder[T any](threads int, begin func(*T) bool, work func(*T)) iter.Seq[*T] {
	type slot struct {
		task T
		done sync.WaitGroup
	}
	return func(yield func(*T) bool) {
		// Spare slots keep the workers busy while the caller uses a result.
		slots := make([]slot, 4*threads)
		queue := make(chan *slot, len(slots))
		var workers sync.WaitGroup
		defer workers.Wait()
		defer close(queue)
		serve := func() {
			for s := range queue {
				work(&s.task)
				s.done.Done()
			}
		}
		begun, more := 0, true
		for used := 0; ; used++ {
			for ; more && begun < used+len(slots); begun++ {
				s := &slots[begun%len(slots)]
				if more = begin(&s.task); !more {
					break
				}
				if threads == 1 {
					work(&s.task)
					continue
				}
				if begun < threads {
					workers.Go(serve)
				}
				s.done.Add(1)
				queue <- s
			}
			if used == begun {
				return
			}
			s := &slots[used%len(slots)]
			s.done.Wait()
			if !yield(&s.task) {
				return
			}
		}
	}
}

// Parse reads the lines after the current one on several cores. It calls parse with a
// scanner of each chunk of lines and a T to fill, and yields the Ts in the file's order.
// A T comes round again once it has been yielded, so parse must reset it, and
// the loop must copy what it keeps. If a chunk's scanner fails, its T is yielded
// with the error, and nothing more. Afterwards in is at the end of the file.
func Parse[T any](in *Input, parse func(lines *Scanner, into *T)) iter.Seq2[*T, error] {
	type task struct {
		lines Scanner
		into  T
	}
	begin := func(t *task) bool {
		in.leaveLine()
		text := append(t.lines.text[:0], in.text[in.at:]...)
		if in.at = len(in.text); len(text) == 0 {
			text = in.source.next(text)
		}
		t.lines = Scanner{Path: in.Path, Line: in.Line, Comment: in.Comment, text: text}
		in.Line += bytes.Count(text, []byte{'\n'})
		return len(text) > 0
	}
	return func(yield func(*T, error) bool) {
		for t := range inOrder(in.threads, begin, func(t *task) { parse(&t.lines, &t.into) }) {
			if !yield(&t.into, t.lines.err) || t.lines.err != nil {
				return
			}
		}
		if in.source.err != nil {
			yield(new(T), in.source.err)
		}
	}
}

// Tiles calls work on several cores for each run of at most size items, from 0 up to count, and yields the results in order.
func Tiles[T any](in *Input, count, size int, work func(first, end int) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for t := range inTiles(in.threads, count, size, func(t *tile[T]) { t.result = work(t.first, t.end) }) {
			if !yield(t.result) {
				return
			}
		}
	}
}

// tile is a run of items. Its result is that of an earlier tile until it has been worked on.
type tile[T any] struct {
	first, end int
	result     T
}

func inTiles[T any](threads, count, size int, work func(*tile[T])) iter.Seq[*tile[T]] {
	next := 0
	return inOrder(threads, func(t *tile[T]) bool {
		t.first, t.end = next, min(next+size, count)
		next = t.end
		return t.first < t.end
	}, work)
}

// Writer writes a file of results.
type Writer struct {
	io.Writer
	// Threads is how many cores may format rows. At 0, all do.
	Threads int
}

// Rows writes what row appends for each item from 0 up to count, in order. It
// calls row from several goroutines at once.
func (w *Writer) Rows(count int, row func(dst []byte, item int) []byte) error {
	const rowsInTile = 2048
	work := func(t *tile[[]byte]) {
		text := t.result[:0]
		for item := t.first; item < t.end; item++ {
			text = row(text, item)
		}
		t.result = text
	}
	for t := range inTiles(cores(w.Threads), count, rowsInTile, work) {
		if _, err := w.Write(t.result); err != nil {
			return err
		}
	}
	return nil
}
