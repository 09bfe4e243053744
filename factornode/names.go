package factornode

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lent-inference/lent/factornode/codec"
)

// Names names a run of variables or factors without a string for each. Item i is
// Prefix, a key, and Suffix. The key is Texts[i], or else Numbers[i], or else the
// keys of its place in Grid, each in brackets, or else First+i.
type Names struct {
	Prefix, Suffix string
	Texts          []string
	Numbers        []int64
	Grid           Grid
	First          int64
}

// Named returns the given names as they are.
func Named(names ...string) Names { return Names{Texts: names} }

// Indexed returns the names family[0], family[1] and so on.
func Indexed(family string) Names { return Names{Prefix: family + "[", Suffix: "]"} }

// Append adds the name of item i to dst.
func (n *Names) Append(dst []byte, i int) []byte {
	dst = append(dst, n.Prefix...)
	switch {
	case n.Texts != nil:
		dst = append(dst, n.Texts[i]...)
	case n.Numbers != nil:
		dst = strconv.AppendInt(dst, n.Numbers[i], 10)
	case n.Grid.Axes != nil:
		dst = n.Grid.appendKeys(dst, i)
	default:
		dst = strconv.AppendInt(dst, n.First+int64(i), 10)
	}
	return append(dst, n.Suffix...)
}

// covers tells whether there is a name for each of count items.
func (n *Names) covers(count int) bool {
	return (n.Texts == nil || len(n.Texts) == count) && (n.Numbers == nil || len(n.Numbers) == count)
}

// Finder returns a function that finds an item, among count, by its name.
func (n *Names) Finder(count int) func(name string) (int, bool) {
	var listed map[string]int
	inGrid := n.Grid.finder(count)
	return func(name string) (int, bool) {
		key, hasPrefix := strings.CutPrefix(name, n.Prefix)
		key, hasSuffix := strings.CutSuffix(key, n.Suffix)
		if !hasPrefix || !hasSuffix {
			return 0, false
		}
		if n.Grid.Axes != nil {
			return inGrid(key)
		}
		if n.Texts == nil && n.Numbers == nil {
			number, err := strconv.ParseInt(key, 10, 64)
			return int(number - n.First), err == nil && number >= n.First && number-n.First < int64(count)
		}
		if listed == nil {
			listed = make(map[string]int, count)
			for i, text := range slices.Backward(n.Texts) {
				listed[text] = i
			}
			for i, number := range slices.Backward(n.Numbers) {
				listed[strconv.FormatInt(number, 10)] = i
			}
		}
		i, found := listed[key]
		return i, found
	}
}

// Code implements codec.Coder.
func (n *Names) Code(c *codec.Codec) {
	c.String(&n.Prefix, &n.Suffix)
	c.Strings(&n.Texts)
	codec.Numbers(c, &n.Numbers)
	n.Grid.Code(c)
	codec.Number(c, &n.First)
}
