package yaml

import (
	"path/filepath"
	"slices"

	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/yaml/syntax"
)

var sections = []string{"data", "constants", "plates", "variables", "parameters", "define", "factors", "observe", "predict", "training"}

// definition is a constant or a named expression.
type definition struct {
	plates   []*expr
	body     *expr
	constant bool
}

func (c *compiler) declare(document *syntax.Item) {
	bySection := map[string][]syntax.Pair{}
	for _, pair := range document.Entries("sections such as variables: and factors:") {
		if !slices.Contains(sections, pair.Key.Text) {
			pair.Key.Unknown("a section", pair.Key.Text, slices.Clone(sections))
		}
		bySection[pair.Key.Text] = pair.Value.Entries("a mapping of names, one to a line")
	}
	if len(bySection["factors"]) == 0 {
		document.Expect("a section factors: with at least one factor", "none", "")
	}
	for _, section := range sections {
		for _, pair := range bySection[section] {
			c.declareEntry(section, pair.Key, pair.Value)
		}
	}
	c.override()
}

func (c *compiler) declareEntry(section string, key, value *syntax.Item) {
	switch section {
	case "factors":
		fields := value.Fields("is", "where", "weight", "scalarisation")
		s := &statement{
			Place: key.Place, sort: factorStatement, name: key.Plain("the name of a factor"),
			where: fields["where"].Expr(), weight: fields["weight"].Expr(), scalarisation: fields["scalarisation"].Expr(),
		}
		if s.left, s.right = fields["is"].Relation(); s.weight != nil && s.weight.Is("anneal") {
			s.anneal, s.weight = s.weight, nil
			c.gradients()
		}
		c.statements = append(c.statements, s)
		return
	case "training":
		c.declareSetting(key, value)
		return
	case "observe":
		fields := value.Fields("is", "where", "normalised")
		s := &statement{Place: key.Place, sort: observation, left: key.Expr(), right: fields["is"].Expr(), where: fields["where"].Expr()}
		s.name, s.normalised = "observe "+s.left.String(), choose(fields["normalised"], "true or false", []string{"false", "true"}) == 1
		c.normalised = c.normalised || s.normalised
		c.statements = append(c.statements, s)
		return
	}

	name, plates := key.Head()
	if first, taken := c.names[name.Name]; taken {
		name.Fail("the name %s is already declared on line %d", name.Quoted(), first.Line)
	}
	c.names[name.Name] = name.Place
	if len(plates) > 0 && (section == "data" || section == "constants") || len(plates) > 1 && section == "plates" {
		key.Expect("a name with fewer plates", format.Quote(key.Text), "")
	}
	switch section {
	case "data":
		c.declareTable(name, value.Fields("file", "where", "columns"))
	case "constants", "define":
		c.definitions[name.Name] = &definition{plates: plates, body: value.Expr(), constant: section == "constants"}
	case "plates":
		c.plates[name.Name] = &plate{Place: name.Place, name: name.Name, within: plates, source: value}
	case "predict":
		fields := value.Fields("is", "where")
		c.statements = append(c.statements, &statement{
			Place: key.Place, sort: prediction, name: name.Name, head: plates, right: fields["is"].Expr(), where: fields["where"].Expr(),
		})
	default:
		fields := value.Fields("type", "start", "activation", "inversion", "coupling")
		if fields["type"].Expr().Is("network") {
			c.declareNetwork(name, plates, fields, section == "parameters")
			return
		}
		s := &symbol{Place: name.Place, name: name.Name, head: plates, typed: fields["type"].Expr(), start: fields["start"].Expr(), point: section == "parameters"}
		c.symbols[s.name], c.symbolOrder = s, append(c.symbolOrder, s)
		c.declareInversion(s, fields)
	}
}

func (c *compiler) declareTable(name *expr, fields map[string]*syntax.Item) {
	t := &table{
		Place: fields["file"].Place, name: name.Name, path: fields["file"].Plain("the path of a CSV file"), where: fields["where"].Expr(),
		derived: map[string]*expr{}, columns: map[string]*column{},
	}
	if !filepath.IsAbs(t.path) {
		t.path = filepath.Join(filepath.Dir(name.File), t.path)
	}
	for _, pair := range fields["columns"].Entries("a mapping of derived columns") {
		t.derived[pair.Key.Plain("the name of a column")] = pair.Value.Expr()
	}
	c.tables[t.name] = t
}

// override applies --data and --set.
func (c *compiler) override() {
	for _, name := range keysOf(c.options.Data) {
		if c.tables[name] == nil {
			syntax.Place{File: "--data"}.Unknown("a table of the model", name, keysOf(c.tables))
		}
		c.tables[name].path = c.options.Data[name]
	}
	constants := slices.DeleteFunc(keysOf(c.definitions), func(name string) bool { return !c.definitions[name].constant })
	for _, name := range keysOf(c.options.Set) {
		if !slices.Contains(constants, name) {
			syntax.Place{File: "--set"}.Unknown("a constant of the model", name, constants)
		}
		value := syntax.Item{Place: syntax.Place{File: "--set " + name}, Text: c.options.Set[name]}
		c.definitions[name].body = value.Expr()
	}
}

// eachExpr calls visit for every expression outside the section data.
func (c *compiler) eachExpr(visit func(e, parent *expr)) {
	for _, name := range keysOf(c.definitions) {
		c.definitions[name].body.Walk(nil, visit)
	}
	for _, name := range keysOf(c.plates) {
		if source := c.plates[name].source; !source.IsList {
			source.Expr().Walk(nil, visit)
		}
	}
	for _, s := range c.symbolOrder {
		if s.start.Walk(nil, visit); s.inversion != nil {
			s.inversion.denoiser.Walk(nil, visit)
		}
	}
	for _, s := range c.statements {
		for _, e := range []*expr{s.left, s.right, s.where, s.weight} {
			e.Walk(nil, visit)
		}
	}
}
