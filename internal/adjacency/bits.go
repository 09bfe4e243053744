package adjacency

import "math/bits"

// Bits is a set of indices.
type Bits []uint64

// NewBits returns an empty set for the indices below count.
func NewBits(count int) Bits { return make(Bits, count/64+1) }

// Add adds i.
func (b Bits) Add(i int32) { b[i>>6] |= 1 << (i & 63) }

// Has tells whether i is in the set.
func (b Bits) Has(i int32) bool { return b[i>>6]&(1<<(i&63)) != 0 }

// Drain appends the members from least to most to dst, ascending, and empties the set, which has no others.
func (b Bits) Drain(dst []int32, least, most int32) []int32 {
	for word := least >> 6; word <= most>>6; word++ {
		for ; b[word] != 0; b[word] &= b[word] - 1 {
			dst = append(dst, word<<6+int32(bits.TrailingZeros64(b[word])))
		}
	}
	return dst
}

// Places returns a function that counts the members below an index, for as long as the set does not change.
func (b Bits) Places() func(i int32) int32 {
	before, total := make([]int32, len(b)), 0
	for i, word := range b {
		before[i], total = int32(total), total+bits.OnesCount64(word)
	}
	return func(i int32) int32 { return before[i>>6] + int32(bits.OnesCount64(b[i>>6]&(1<<(i&63)-1))) }
}
