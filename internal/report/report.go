// Package report draws a result folder as one HTML page.
//
// The charts are SVG, drawn by gonum/plot, so the page has no script and loads
// nothing. The result files are streamed through one [picture] for each family
// of variables, and each picture draws a bounded number of marks.
package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/result"
)

//go:embed page.html
var pageText string

//go:embed page.css
var styleText string

// mostDrawn bounds the bytes of the pictures of variables. The rest of a page takes under a megabyte.
const mostDrawn = 3_500_000

// page is what the template shows.
type page struct {
	Title, Mark string
	Verdict     verdict
	Sections    []section
}

// section is a heading with its text, charts and tables.
type section struct {
	Title, Text string
	Charts      []chart
	Tables      []table
}

func (s *section) size() (bytes int) {
	for _, c := range s.Charts {
		bytes += len(c.SVG)
	}
	return bytes
}

// Write writes the report of the result in dir.
func Write(out io.Writer, dir, title string) error {
	summary, err := result.ReadSummary(dir)
	if err != nil {
		return err
	}
	f := folder{dir: dir, summary: &summary}
	p := page{Title: title, Mark: result.ReportMark, Verdict: verdictOf(&summary)}
	if p.Sections, err = f.answer(); err != nil {
		return err
	}
	p.Sections = append(p.Sections, convergence(&summary), costs(&summary), defects(&summary), placement(&summary))
	p.Sections = slices.DeleteFunc(p.Sections, func(s section) bool { return s.Title == "" })
	layout, err := template.New("page").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(styleText) },
		"brief": func(text string) string { return shorten(text, 160) },
		"prose": func(text string) string { return shorten(text, 4000) },
	}).Parse(pageText)
	if err != nil {
		return err
	}
	return layout.Execute(out, p)
}

// picture is shown the variables of one family in their order, and then draws them.
type picture interface {
	// take must not keep v.
	take(v *variable)
	// draw returns a section without a title if it has nothing to show.
	draw() (section, error)
}

func (f folder) pictureOf(family result.Family) picture {
	switch family.Shape {
	case result.Trajectory:
		return &trajectory{folder: f, components: family.Components}
	case result.Lattice:
		if picture := newLattice(family); picture != nil {
			return picture
		}
	case result.Series:
		if family.States == 0 {
			return &series{family: family}
		}
		return &regimes{family: family}
	}
	if family.States == 0 {
		return &ranking{family: family}
	}
	return &choices{family: family}
}

// answer returns the sections that show the variables and the parameters.
func (f folder) answer() (sections []section, err error) {
	if f.summary.Cases > 0 {
		sections = make([]section, 1)
		sections[0], err = f.cases()
	} else {
		sections, err = f.variables()
	}
	if err != nil {
		return nil, err
	}
	learned, err := f.parameters()
	if len(f.summary.Files) == 0 {
		sections = append(sections, section{Title: "Posteriors", Text: "The result has its summary alone. Solve it without --write summary to see its variables here."})
	}
	return append(sections, learned), err
}

func (f folder) variables() (sections []section, err error) {
	layout := f.summary.Layout
	graph, listed := newNetwork(layout.Network), &listing{}
	// The variables of no family have no common scale, so only discrete ones are drawn together.
	others := &choices{family: result.Family{Name: "Variables"}}
	var pictures []picture
	byName := map[string]picture{}
	for _, family := range layout.Families {
		if layout.Network == nil || family.Name != "" {
			byName[family.Name] = f.pictureOf(family)
			pictures = append(pictures, byName[family.Name])
		}
	}
	err = f.eachVariable(func(v *variable) {
		graph.take(v)
		name, plated := v.family()
		picture := byName[string(name)]
		if plated = plated && picture != nil; plated {
			picture.take(v)
		} else if layout.Network == nil {
			others.take(v)
		}
		listed.take(v, plated)
	})
	if err != nil {
		return nil, err
	}
	var drawn int
	var omitted []string
	for _, picture := range append(pictures, graph, others) {
		s, err := picture.draw()
		if err != nil {
			return nil, err
		}
		if drawn+s.size() > mostDrawn {
			omitted = append(omitted, s.Title)
		} else if s.Title != "" {
			sections, drawn = append(sections, s), drawn+s.size()
		}
	}
	values := listed.draw(len(sections) == 0)
	if omitted != nil {
		values.Text = fmt.Sprintf("The page has no room to draw %s. To see one, write it alone with --only.",
			factornode.List(omitted, func(title string) string { return title }))
	}
	if values.Text == "" && values.Tables != nil && values.Tables[0].Fold != "" {
		sections[len(sections)-1].Tables = values.Tables
		return sections, nil
	}
	return append(sections, values), nil
}

// titleOf names a family with its plates, as a model file does.
func titleOf(family result.Family) string {
	title := family.Name
	for _, plate := range family.Plates {
		title += "[" + plate + "]"
	}
	return cmp.Or(title, "Variables")
}

// some says how many of the items are shown.
func some(shown, all int, noun string) string {
	if shown >= all {
		return format.Count(all, noun)
	}
	return whole(shown) + " of " + format.Count(all, noun)
}
