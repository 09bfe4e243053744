package actors

import (
	"slices"
	"sync"
	"sync/atomic"
)

// loop is one call of Parallel.
type loop struct {
	do    func(tile int)
	tiles int64
	// halted, once true, abandons the tiles that have not started.
	halted *atomic.Bool
	// number rises with each call, and seats counts the threads that may still join. offers.mu guards seats.
	number int64
	seats  int

	next, unfinished atomic.Int64
	panicked         atomic.Pointer[any]
}

// offers lists the loops that idle threads may join, oldest first.
type offers struct {
	mu    sync.Mutex
	loops []*loop
	made  int64
	// newest is the number of the last loop listed, or 0.
	newest atomic.Int64
}

// Parallel implements factornode.Runner. The caller is one of the threads. Calls may nest.
func (p *Pool) Parallel(tiles int, do func(tile int)) { p.parallel(tiles, do, &p.closed) }

func (p *Pool) parallel(tiles int, do func(tile int), halted *atomic.Bool) {
	if tiles < 2 || p.threads == 1 {
		for tile := range tiles {
			if halted.Load() {
				panic(errHalted)
			}
			do(tile)
		}
		return
	}
	l := &loop{do: do, tiles: int64(tiles), halted: halted, seats: min(p.threads, tiles) - 1}
	l.unfinished.Store(l.tiles)
	p.offers.add(l)
	p.wake()
	l.run()
	p.offers.withdraw(l)
	// Only later loops are safe to help meanwhile: an earlier one may enclose this one, and hold its locks.
	for l.unfinished.Load() > 0 {
		if !p.help(l.number) {
			p.idle(func() bool { return l.unfinished.Load() == 0 || p.offers.newest.Load() > l.number })
		}
	}
	if cause := l.panicked.Load(); cause != nil {
		panic(*cause)
	}
}

// help works on the newest loop, if its number is above after.
func (p *Pool) help(after int64) bool {
	l := p.offers.join(after)
	if l == nil {
		return false
	}
	last := l.run()
	p.offers.withdraw(l)
	if last {
		p.wake()
	}
	return true
}

// run takes tiles until none is left, and tells whether it finished the loop.
func (l *loop) run() (last bool) {
	var taken int64
	for tile := l.next.Add(1) - 1; tile < l.tiles; tile = l.next.Add(1) - 1 {
		taken++
		if l.panicked.Load() == nil {
			l.runTile(int(tile))
		}
	}
	return taken > 0 && l.unfinished.Add(-taken) == 0
}

func (l *loop) runTile(tile int) {
	defer func() {
		if cause := recover(); cause != nil {
			l.panicked.CompareAndSwap(nil, new(cause))
		}
	}()
	if l.halted.Load() {
		panic(errHalted)
	}
	l.do(tile)
}

func (o *offers) add(l *loop) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.made++
	l.number = o.made
	o.loops = append(o.loops, l)
	o.newest.Store(l.number)
}

func (o *offers) join(after int64) *loop {
	if o.newest.Load() <= after {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.newest.Load() <= after {
		return nil
	}
	l := o.loops[len(o.loops)-1]
	if l.seats--; l.seats == 0 {
		o.remove(l)
	}
	return l
}

func (o *offers) withdraw(l *loop) {
	if o.newest.Load() < l.number {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.remove(l)
}

func (o *offers) remove(l *loop) {
	o.loops = slices.DeleteFunc(o.loops, func(other *loop) bool { return other == l })
	var newest int64
	if len(o.loops) > 0 {
		newest = o.loops[len(o.loops)-1].number
	}
	o.newest.Store(newest)
}
