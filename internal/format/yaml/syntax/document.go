// Package syntax parses the YAML of a model file, and the expressions in it, into
// small trees that know where in the file each part stands.
//
// A mistake is raised as a panic with a *format.Error, which [Catch] turns back into an error.
package syntax

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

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
		hint = "there are " + factornode.List(known, func(name string) string { return name })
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

// Parse returns the one document of a file.
func Parse(file, text string) *Item {
	tokens, depth := lexer.Tokenize(text), 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		}
		if depth > maxNesting || t.Type == token.SequenceEntryType && t.Position.Column > 8*maxNesting {
			placeOf(file, t).Fail("lists and mappings may be nested at most %d deep", maxNesting)
		}
	}
	parsed, err := parser.Parse(tokens, 0)
	if fault, located := errors.AsType[yaml.Error](err); located {
		placeOf(file, fault.GetToken()).Fail("this is not valid YAML: %s; put an expression in quotes if it has \": \", or stands inside { } or [ ]", fault.GetMessage())
	} else if err != nil {
		Place{File: file}.Fail("this is not valid YAML: %v", err)
	}
	documents := slices.DeleteFunc(parsed.Docs, func(d *ast.DocumentNode) bool { return d.Body == nil || d.Body.Type() == ast.DirectiveType })
	if len(documents) != 1 {
		Place{File: file, Line: 1}.Expect("one YAML document", fmt.Sprint(len(documents)), "")
	}
	return convert(file, documents[0].Body)
}

func placeOf(file string, t *token.Token) Place {
	if t == nil || t.Position == nil {
		return Place{File: file}
	}
	place := Place{file, t.Position.Line, t.Position.Column}
	if t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType {
		place.Column++
	}
	return place
}

func convert(file string, node ast.Node) *Item {
	if node == nil {
		return &Item{Place: Place{File: file}}
	}
	item := &Item{Place: placeOf(file, node.GetToken())}
	switch node := node.(type) {
	case *ast.MappingNode:
		item.IsMap = true
		for _, pair := range node.Values {
			item.Pairs = append(item.Pairs, Pair{convert(file, pair.Key), convert(file, pair.Value)})
		}
		if len(item.Pairs) > 0 {
			item.Place = item.Pairs[0].Key.Place
		}
	case *ast.SequenceNode:
		item.IsList = true
		for _, value := range node.Values {
			item.Items = append(item.Items, convert(file, value))
		}
	case *ast.NullNode:
	case *ast.LiteralNode:
		item.Text, item.Line, item.Column = node.Value.Value, item.Line+1, 0
	case *ast.StringNode:
		item.Text = node.Value
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		item.Text = node.GetToken().Value
	default:
		item.Expect("text, a list or a mapping", "a YAML "+strings.ToLower(node.Type().String()), "anchors, aliases and tags are not part of a model file: use define, or put the text in quotes")
	}
	return item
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
