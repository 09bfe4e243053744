// Package syntax parses the YAML of a model file, and the expressions in it, into
// small trees that know where in the file each part stands.
//
// A mistake is raised as a panic with a *format.Error, which [Catch] turns back into an error.
package syntax

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
)

// maxNesting is how deep lists and mappings may be nested.
const maxNesting = 32

// Place is a position in a file. Lines and columns count from 1.
type Place struct {
	File         string
	Line, Column int
}

// Fail raises a mistake at p.
func (p Place) Fail(message string, args ...any) {
	panic(&format.Error{File: p.File, Line: p.Line, Column: p.Column, Hint: fmt.Sprintf(message, args...)})
}

// Expect raises the mistake of finding something else than what was expected. The hint may be empty.
func (p Place) Expect(expected, found, hint string) {
	panic(&format.Error{File: p.File, Line: p.Line, Column: p.Column, Expected: expected, Found: found, Hint: hint})
}

// Unknown raises the mistake of a name that is not among the known ones, with the nearest of them.
func (p Place) Unknown(expected, name string, known []string) {
	slices.Sort(known)
	hint := format.Suggest(name, slices.Values(known))
	if hint == "" && len(known) > 0 {
		// The language's own lists, such as that of its distributions, are given whole.
		const wholeList = 64
		if hint = "there are " + strings.Join(known, ", "); len(known) > wholeList || len(hint) > 8*wholeList {
			hint = "there are " + factornode.List(known, strings.Clone)
		}
	}
	p.Expect(expected, format.Quote(name), hint)
}

// Catch turns a mistake that was raised into an error in *err. Defer it.
func Catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case *format.Error:
		*err = cause
	case *factornode.Error:
		*err = cause
	default:
		panic(cause)
	}
}

// Item is a YAML value: a mapping, a list, or else text, which is empty for a null.
type Item struct {
	Place
	Text          string
	Pairs         []Pair
	Items         []*Item
	IsMap, IsList bool
}

// Pair is an entry of a mapping.
type Pair struct{ Key, Value *Item }

// located matches an error of the YAML library that has a line.
var located = regexp.MustCompile(`^yaml: line (\d+): (.*)`)

// Parse returns the one document of a file.
func Parse(file, text string) *Item {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var bodies []*yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			at, problem := Place{File: file}, strings.TrimPrefix(err.Error(), "yaml: ")
			if match := located.FindStringSubmatch(err.Error()); match != nil {
				at.Line, _ = strconv.Atoi(match[1])
				problem = match[2]
			}
			at.Fail("this is not valid YAML, here or just below: %s; indent with spaces, and put an expression in quotes if it has \": \", "+
				"starts with [ or a quote, or stands inside { } or [ ]", problem)
		}
		bodies = append(bodies, slices.DeleteFunc(document.Content, isNull)...)
	}
	if len(bodies) != 1 {
		Place{File: file, Line: 1}.Expect("one YAML document", fmt.Sprint(len(bodies)), "")
	}
	return convert(file, bodies[0], 0)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func convert(file string, node *yaml.Node, depth int) *Item {
	item := &Item{Place: Place{file, node.Line, node.Column}, IsMap: node.Kind == yaml.MappingNode, IsList: node.Kind == yaml.SequenceNode}
	switch {
	case depth > maxNesting:
		item.Fail("lists and mappings may be nested at most %d deep", maxNesting)
	case node.Anchor != "" || node.Kind == yaml.AliasNode || node.Style&yaml.TaggedStyle != 0:
		item.Expect("text, a list or a mapping", "an anchor, an alias or a tag", "anchors and tags are not part of a model file: use define, or put the text in quotes")
	case item.IsMap:
		item.convertPairs(node.Content, depth)
	case item.IsList:
		for _, value := range node.Content {
			item.Items = append(item.Items, convert(file, value, depth+1))
		}
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		item.Text, item.Line, item.Column = node.Value, item.Line+1, 0
	case node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		item.Text, item.Column = node.Value, item.Column+1
	case !isNull(node):
		item.Text = node.Value
	}
	return item
}

func (i *Item) convertPairs(keysAndValues []*yaml.Node, depth int) {
	lines := map[string]int{}
	for pair := range slices.Chunk(keysAndValues, 2) {
		key := convert(i.File, pair[0], depth+1)
		if line, taken := lines[key.Text]; taken && key.Text != "" {
			key.Fail("the key %s is already declared on line %d", key.describe(), line)
		}
		lines[key.Text], i.Pairs = key.Line, append(i.Pairs, Pair{key, convert(i.File, pair[1], depth+1)})
	}
	if len(i.Pairs) > 0 {
		i.Place = i.Pairs[0].Key.Place
	}
}

// IsEmpty tells whether the item is absent or null.
func (i *Item) IsEmpty() bool { return i == nil || !i.IsMap && !i.IsList && i.Text == "" }

func (i *Item) describe() string {
	switch {
	case i.IsMap:
		return "a mapping"
	case i.IsList:
		return "a list"
	case i.Text == "":
		return "nothing"
	default:
		return format.Quote(i.Text)
	}
}

// Entries returns the pairs of a mapping. An absent or null item has none.
func (i *Item) Entries(what string) []Pair {
	if i.IsEmpty() {
		return nil
	}
	if !i.IsMap {
		i.Expect(what, i.describe(), "")
	}
	return i.Pairs
}

// Fields returns the values of a mapping that may have only the given keys. An
// item that is not a mapping is the short form of one with the first key, which is required.
func (i *Item) Fields(keys ...string) map[string]*Item {
	fields := map[string]*Item{}
	if !i.IsMap {
		fields[keys[0]] = i
	}
	for _, pair := range i.Pairs {
		if !slices.Contains(keys, pair.Key.Text) {
			if pair.Value.IsEmpty() {
				pair.Key.Expect("a key and a value", pair.Key.describe(), "inside { }, put an expression that has a comma in quotes")
			}
			pair.Key.Unknown("one of the keys "+strings.Join(keys, ", "), pair.Key.Text, slices.Clone(keys))
		}
		fields[pair.Key.Text] = pair.Value
	}
	if fields[keys[0]].IsEmpty() {
		i.Expect("a value for "+format.Quote(keys[0]), "none", "")
	}
	return fields
}

// Plain returns the text of an item that must be text.
func (i *Item) Plain(what string) string {
	if i.Text == "" {
		i.Expect(what, i.describe(), "")
	}
	return i.Text
}
