// Package isa says which vector instructions the generated kernels use.
// GODEBUG=cpu.avx512f=off or cpu.avx2=off lowers the choice.
package isa

import "golang.org/x/sys/cpu"

// Level is a set of instructions. A processor that has one has those before it.
type Level uint8

// The levels.
const (
	Portable Level = iota
	AVX2
	AVX512
)

func (l Level) String() string { return [...]string{"portable", "AVX2", "AVX-512"}[l] }

var active = best()

func best() Level {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasFMA:
		return Portable
	case x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512VL:
		return AVX512
	default:
		return AVX2
	}
}

// Active returns the level in use.
func Active() Level { return active }

// Each makes each level that the processor has active in turn, Portable first.
// It is for tests, which must run no kernel on another goroutine meanwhile.
func Each(yield func(Level) bool) {
	defer func() { active = best() }()
	for level := range best() + 1 {
		if active = level; !yield(level) {
			return
		}
	}
}
