// Package result turns what a job gave into its summary and its folder of files.
package result

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/format"
)

// Header is all that a result needs beside what the job gives. It is known once the plan is.
type Header struct {
	// Model is an outline.
	Model *format.Model
	// Known has the rows that need no solving.
	Known       factornode.Output
	Temperature belief.Temperature
	// Factors counts the model's own, without clamps.
	Factors int
	Stages  []Stage
	// Seconds has the time taken to load and to plan.
	Seconds Seconds
}

// Stage describes one method of a plan and the part of the graph that it takes.
type Stage struct {
	Method string `json:"method"`
	// Why says what was chosen and for what reason.
	Why       string `json:"why"`
	Variables int    `json:"variables"`
	Factors   int    `json:"factors"`
	Cells     int    `json:"cells"`
	// Width is the size of the largest clique or region less one.
	Width int `json:"width"`
	// Operations and Bytes are the work and the memory that it is counted to need.
	Operations float64 `json:"operations"`
	Bytes      float64 `json:"bytes"`
}

// Code implements codec.Coder.
func (h *Header) Code(c *codec.Codec) {
	if c.Reading() {
		h.Model = &format.Model{}
	}
	if h.Model != nil {
		h.Model.Code(c)
	}
	h.Known.Code(c)
	codec.Number(c, &h.Temperature)
	codec.Number(c, &h.Factors)
	codec.Slice(c, &h.Stages, func(s *Stage, c *codec.Codec) {
		c.String(&s.Method, &s.Why)
		codec.Number(c, &s.Variables, &s.Factors, &s.Cells, &s.Width)
		codec.Number(c, &s.Operations, &s.Bytes)
	})
	codec.Number(c, &h.Seconds.Load, &h.Seconds.Plan)
}

// Result is a solved model and its summary.
type Result struct {
	format.Solved
	Summary Summary
}

// New joins a header with how its job ended and the outputs of the cells, in cell order.
// The caller adds the nodes and the seconds of solving to the summary.
func New(header *Header, status factornode.Status, outputs []factornode.Output) (*Result, error) {
	answer := factornode.NewAnswer(header.Model.Graph)
	for _, output := range append([]factornode.Output{header.Known}, outputs...) {
		if hasNaN(output) {
			return nil, factornode.Errorf(factornode.Failed, "%s gave a result that is not a number", status.Method)
		}
		if err := answer.Add(output); err != nil {
			return nil, err
		}
	}
	solved := format.Solved{Model: header.Model, Answer: answer, Status: status}
	return &Result{Solved: solved, Summary: summarise(header, solved)}, nil
}

// hasNaN does not look into the rows of cases, since those of an impossible case are never written.
func hasNaN(output factornode.Output) bool {
	return slices.ContainsFunc(output.Sections, func(s factornode.Section) bool { return slices.ContainsFunc(s.Values, math.IsNaN) }) ||
		slices.ContainsFunc(output.Cases, func(b factornode.CaseBlock) bool { return slices.ContainsFunc(b.LogValues, math.IsNaN) })
}
