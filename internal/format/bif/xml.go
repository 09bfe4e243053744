package bif

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/tables"
)

// xmlReader reads XMLBIF 0.3. The text of a table stays in the file, to be read as the other form's is.
type xmlReader struct {
	*network
	// variable and block are the elements that are open, and content the text since the last tag.
	variable *variable
	block    *block
	content  mention
}

func (n *network) readXML() error {
	decoder := xml.NewDecoder(bytes.NewReader(n.bytes))
	// Offsets must be those of the file, and its declared encoding is mostly US-ASCII.
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	r := xmlReader{network: n}
	var text []byte
	for {
		from := int(decoder.InputOffset())
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return &format.Error{File: n.path, Line: n.line(from), Hint: "this is not valid XML: " + err.Error()}
		}
		at := span{from, int(decoder.InputOffset())}
		switch token := token.(type) {
		case xml.StartElement:
			text, r.content.from = text[:0], at.to
			err = r.open(token, at)
		case xml.CharData:
			text = append(text, token...)
		case xml.Comment:
			// pyAgrum labels the rows of a table by comments. The decoder has read past this one.
			n.blank(at)
		case xml.EndElement:
			r.content.to, r.content.name = max(from, r.content.from), string(bytes.TrimSpace(text))
			text, err = text[:0], r.close(strings.ToUpper(token.Name.Local))
		}
		if err != nil {
			return err
		}
	}
}

func (r *xmlReader) open(element xml.StartElement, at span) error {
	switch strings.ToUpper(element.Name.Local) {
	case "VARIABLE":
		r.variable = &variable{declared: at}
		for _, attribute := range element.Attr {
			if value := strings.ToLower(attribute.Value); strings.EqualFold(attribute.Name.Local, "TYPE") && (value == "decision" || value == "utility") {
				return r.fault(at, "a variable of the type nature", "one of the type "+value)
			}
		}
	case "DEFINITION":
		r.block = &block{head: at, body: span{at.to, at.to}, names: make([]mention, 1), plain: true}
		r.block.names[0].span = at
	case "PROBABILITY":
		return r.fault(at, "DEFINITION, as in version 0.3 of XMLBIF", "PROBABILITY")
	}
	return nil
}

func (r *xmlReader) close(element string) error {
	switch v, b := r.variable, r.block; {
	case v != nil && element == "NAME":
		v.name, v.declared = r.content.name, r.content.span
	case v != nil && element == "OUTCOME":
		return r.addState(v, r.content)
	case v != nil && element == "VARIABLE":
		if r.variable = nil; v.name == "" || v.states == nil || len(v.states) > tables.MaxStates {
			return r.fault(v.declared, fmt.Sprintf("a NAME, and from 1 to %d times OUTCOME", tables.MaxStates), "a variable without them")
		}
		return r.addVariable(*v)
	case b != nil && element == "FOR":
		b.names[0] = r.content
	case b != nil && element == "GIVEN":
		b.names = append(b.names, r.content)
	case b != nil && element == "TABLE":
		b.body = r.content.span
	case b != nil && element == "DEFINITION":
		r.blocks, r.block = append(r.blocks, *b), nil
	}
	return nil
}
