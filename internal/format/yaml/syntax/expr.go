package syntax

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/lent-inference/lent/internal/format"
)

// Form is the sort of an expression.
type Form uint8

// The forms.
const (
	Number Form = iota
	// Text is a string in quotes, or the name after a dot.
	Text
	Name
	// Index is Args[0][Args[1]], or Args[0] and a name after a dot.
	Index
	// Call is a function or an operator, which Name spells, applied to Args.
	Call
	List
)

// Expr is an expression.
type Expr struct {
	Place
	Form  Form
	Name  string
	Value float64
	Args  []*Expr
}

// Is tells whether e calls one of these functions or operators.
func (e *Expr) Is(names ...string) bool { return e.Form == Call && slices.Contains(names, e.Name) }

// Unroll returns what stands before the indices of e, and the indices.
func (e *Expr) Unroll() (base *Expr, indices []*Expr) {
	for base = e; base.Form == Index; base = base.Args[0] {
		indices = append(indices, base.Args[1])
	}
	slices.Reverse(indices)
	return base, indices
}

// Walk calls visit for e and all within it, each with the expression that holds it. Both may be nil.
func (e *Expr) Walk(parent *Expr, visit func(e, parent *Expr)) {
	if e != nil {
		visit(e, parent)
		for _, arg := range e.Args {
			arg.Walk(e, visit)
		}
	}
}

var (
	identifier = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
	words      = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[0-9][\w.]*|[\pL_][\pL\pN_]*|~`)
	keywords   = []string{"and", "or", "not", "true", "false"}
)

// String writes e for a message.
func (e *Expr) String() string {
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		if args[i] = arg.String(); arg.isOperator() && e.isOperator() {
			args[i] = "(" + args[i] + ")"
		}
	}
	switch {
	case e.Form == Number:
		return strconv.FormatFloat(e.Value, 'g', -1, 64)
	case e.Form == Text:
		return strconv.Quote(e.Name)
	case e.Form == Name:
		return e.Name
	case e.Form == List:
		return "[" + strings.Join(args, ", ") + "]"
	case e.Form == Index && e.Args[1].Form == Text && e.Args[0].Form == Name && identifier.MatchString(e.Args[1].Name):
		return args[0] + "." + e.Args[1].Name
	case e.Form == Index:
		return args[0] + "[" + args[1] + "]"
	case !e.isOperator():
		return e.Name + "(" + strings.Join(args, ", ") + ")"
	case len(args) == 1:
		return e.Name + args[0]
	default:
		return args[0] + " " + e.Name + " " + args[1]
	}
}

// Quoted writes e in quotes, cut short if it is long.
func (e *Expr) Quoted() string { return format.Quote(e.String()) }

func (e *Expr) isOperator() bool { return e.Form == Call && !identifier.MatchString(e.Name) }

// Expr parses an item as an expression. A YAML list is a list of expressions. An absent item gives nil.
func (i *Item) Expr() *Expr {
	if i == nil {
		return nil
	}
	if !i.IsList {
		return i.parse(0, len(i.Plain("an expression")))
	}
	list := &Expr{Place: i.Place, Form: List}
	for _, item := range i.Items {
		list.Args = append(list.Args, item.Expr())
	}
	return list
}

// Relation parses "left ~ right", or right alone, for which left is nil.
func (i *Item) Relation() (left, right *Expr) {
	text := i.Plain("a factor, such as y ~ Normal(x, 1)")
	for _, word := range words.FindAllStringIndex(text, -1) {
		if text[word[0]] == '~' {
			return i.parse(0, word[0]), i.parse(word[1], len(text))
		}
	}
	return nil, i.Expr()
}

// Head parses a key such as skill[team][year] into its name and its plates.
func (i *Item) Head() (name *Expr, plates []*Expr) {
	name, plates = i.Expr().Unroll()
	if name.Form != Name || slices.ContainsFunc(plates, func(e *Expr) bool { return e.Form != Name }) {
		i.Expect("a name, followed by any plates in brackets", i.describe(), "")
	}
	return name, plates
}

// reader converts the tree of one expression.
type reader struct {
	item *Item
	// runes has the item's text, in which the expression starts at offset.
	runes  []rune
	offset int
}

func (i *Item) parse(from, to int) *Expr {
	r := reader{item: i, runes: []rune(i.Text), offset: utf8.RuneCountInString(i.Text[:from])}
	// The parser reserves words that users give to tables and columns, so it is shown no name as it is.
	masked := words.ReplaceAllStringFunc(i.Text[from:to], func(word string) string {
		first, size := utf8.DecodeRuneInString(word)
		if !unicode.IsLetter(first) || slices.Contains(keywords, word) {
			return word
		}
		return "_" + word[size:]
	})
	tree, err := parser.Parse(masked)
	if fault, located := errors.AsType[*file.Error](err); located {
		found := "its end"
		if rest := strings.TrimSpace(string(r.runes[min(r.offset+fault.From, len(r.runes)):])); rest != "" && !strings.Contains(fault.Message, "EOF") {
			found = format.Quote(rest)
		}
		if strings.Contains(fault.Message, "exceeds") {
			r.place(fault.From).Fail("this expression is too long or too deeply nested")
		}
		r.place(fault.From).Expect("a well-formed expression", found, "")
	} else if err != nil {
		i.Fail("%v", err)
	}
	return r.convert(tree.Node)
}

func (r *reader) place(at int) Place {
	place := r.item.Place
	before := r.runes[:min(r.offset+at, len(r.runes))]
	if place.Column > 0 {
		place.Column += len(before)
	} else if place.Line > 0 {
		place.Line += strings.Count(string(before), "\n")
	}
	return place
}

func (r *reader) source(node ast.Node) string {
	end := min(r.offset+node.Location().To, len(r.runes))
	return string(r.runes[min(r.offset+node.Location().From, end):end])
}

var spellings = map[string]string{"**": "^", "and": "&&", "or": "||", "not": "!"}

func (r *reader) convert(node ast.Node) *Expr {
	e := &Expr{Place: r.place(node.Location().From), Form: Call}
	var args []ast.Node
	switch node := node.(type) {
	case *ast.IntegerNode:
		e.Form, e.Value = Number, float64(node.Value)
	case *ast.FloatNode:
		e.Form, e.Value = Number, node.Value
	case *ast.BoolNode:
		if e.Form = Number; node.Value {
			e.Value = 1
		}
	case *ast.StringNode:
		if e.Form, e.Name = Text, node.Value; identifier.MatchString(r.source(node)) {
			e.Name = r.source(node)
		}
	case *ast.IdentifierNode:
		e.Form, e.Name = Name, r.source(node)
	case *ast.MemberNode:
		e.Form, args = Index, []ast.Node{node.Node, node.Property}
	case *ast.ArrayNode:
		e.Form, args = List, node.Nodes
	case *ast.UnaryNode:
		e.Name, args = node.Operator, []ast.Node{node.Node}
	case *ast.BinaryNode:
		e.Name, args = node.Operator, []ast.Node{node.Left, node.Right}
	case *ast.ConditionalNode:
		e.Name, args = "if", []ast.Node{node.Cond, node.Exp1, node.Exp2}
	case *ast.CallNode:
		callee := r.convert(node.Callee)
		e.Place, e.Name, args = callee.Place, callee.String(), node.Arguments
	default:
		e.Expect("a number, a name, an operator or a call", format.Quote(r.source(node)), "")
	}
	if spelling, other := spellings[e.Name]; other && e.Form == Call {
		e.Name = spelling
	}
	for _, arg := range args {
		e.Args = append(e.Args, r.convert(arg))
	}
	if e.Form == Index || e.Name == "if" && len(args) > 0 && node.Location().To == 0 {
		e.Place = e.Args[0].Place
	}
	return e
}
