package formula

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode/codec"
)

// Program computes some expressions from some inputs. It never changes, so any number of goroutines may run it.
type Program struct {
	// The first registers hold the inputs, and the next ones the outputs.
	inputs, outputs, registers int32
	instructions               []instruction
	tables                     []Table
	functions                  []func(dst, x, y []float64)
}

type instruction struct {
	op Op
	// The operands are registers. The component of an Entry is in value if b is negative.
	dst, a, b, c, id int32
	value            float64
}

// Compile returns the program that computes outputs. Any node may be among its
// inputs, and every Input that the outputs reach must be.
func (b *Builder) Compile(inputs []Node, outputs ...Node) *Program {
	p := &Program{inputs: int32(len(inputs)), outputs: int32(len(outputs)), registers: int32(len(inputs) + len(outputs))}
	c := compiler{Builder: b, program: p, places: map[Node]int32{}, uses: map[Node]int{}, tableIDs: map[int32]int32{}}
	for i, input := range inputs {
		c.places[input] = int32(i)
	}
	given := func(n Node) bool { _, is := c.places[n]; return is }
	var order []Node
	b.Walk(given, func(n Node) {
		if !given(n) {
			order = append(order, n)
			for _, operand := range c.lower(n).operands {
				c.uses[operand]++
			}
		}
	}, outputs...)
	c.pinned = map[Node]int32{}
	for i, output := range outputs {
		c.uses[output]++
		c.pinned[output] = p.inputs + int32(i)
	}
	for _, n := range order {
		if c.uses[n] > 0 {
			c.emit(n)
		}
	}
	for i, output := range outputs {
		if dst := p.inputs + int32(i); c.places[output] != dst {
			p.instructions = append(p.instructions, instruction{op: scale, value: 1, dst: dst, a: c.places[output]})
		}
	}
	return p
}

type compiler struct {
	*Builder
	program  *Program
	places   map[Node]int32
	pinned   map[Node]int32
	uses     map[Node]int
	free     []int32
	tableIDs map[int32]int32
}

type lowered struct {
	op       Op
	value    float64
	operands []Node
}

// lower moves constants into the instruction where a kernel takes them there.
func (c *compiler) lower(n Node) lowered {
	t := c.terms[n]
	first, fixedFirst := c.Constant(t.A)
	second, fixedSecond := c.Constant(t.B)
	switch {
	case t.Op == Input:
		panic(fmt.Sprintf("formula: input %d is not given", t.ID))
	case t.Op == Add && fixedFirst:
		return lowered{shift, first, []Node{t.B}}
	case t.Op == Mul && fixedFirst:
		return lowered{scale, first, []Node{t.B}}
	case t.Op == Entry && fixedSecond:
		return lowered{Entry, second, []Node{t.A}}
	}
	return lowered{t.Op, t.Value(), []Node{t.A, t.B, t.C}[:t.Op.operands()]}
}

// emit gives n a register before it frees those of the operands, so no instruction writes what it reads.
func (c *compiler) emit(n Node) {
	p, low := c.program, c.lower(n)
	in := instruction{op: low.op, value: low.value, dst: p.registers, b: -1}
	if output, pinned := c.pinned[n]; pinned {
		in.dst = output
	} else if last := len(c.free) - 1; last >= 0 {
		in.dst, c.free = c.free[last], c.free[:last]
	} else {
		p.registers++
	}
	c.places[n] = in.dst
	for i, operand := range low.operands {
		place := c.places[operand]
		*[]*int32{&in.a, &in.b, &in.c}[i] = place
		if c.uses[operand]--; c.uses[operand] == 0 && place >= p.inputs {
			c.free = append(c.free, place)
		}
	}
	switch id := c.terms[n].ID; in.op {
	case Call:
		in.id, p.functions = int32(len(p.functions)), append(p.functions, c.functions[id])
	case Entry:
		if _, known := c.tableIDs[id]; !known {
			c.tableIDs[id], p.tables = int32(len(p.tables)), append(p.tables, c.tables[id])
		}
		in.id = c.tableIDs[id]
	}
	p.instructions = append(p.instructions, in)
}

// Outputs counts the expressions that the program computes.
func (p *Program) Outputs() int { return int(p.outputs) }

// Scratch is about the most numbers that a machine takes to run the program, beyond those that stay in the cache.
func (p *Program) Scratch() float64 { return 16 * float64(p.registers) }

// Code implements codec.Coder.
func (p *Program) Code(c *codec.Codec) {
	codec.Number(c, &p.inputs, &p.outputs, &p.registers)
	codec.Slice(c, &p.instructions, func(in *instruction, c *codec.Codec) {
		codec.Number(c, &in.op)
		codec.Number(c, &in.dst, &in.a, &in.b, &in.c, &in.id)
		codec.Number(c, &in.value)
	})
	codec.Slice(c, &p.tables, func(t *Table, c *codec.Codec) {
		codec.Numbers(c, &t.Values)
		codec.Number(c, &t.Offset, &t.Stride, &t.Items, &t.Width)
	})
	// Running checks every index, but the registers are allocated on trust.
	if c.Reading() && (p.inputs > MaxWork || int(p.registers) > int(p.inputs)+len(p.instructions) ||
		slices.ContainsFunc(p.instructions, func(in instruction) bool { return in.op == Call || in.op >= operations })) {
		c.Fail(errors.New("the encoded formula is malformed"))
	}
}

// CodeOptional codes a program that may be nil.
func CodeOptional(c *codec.Codec, programs ...**Program) {
	for _, p := range programs {
		present := *p != nil
		if c.Bool(&present); present {
			if c.Reading() {
				*p = &Program{}
			}
			if *p != nil {
				(*p).Code(c)
			}
		}
	}
}

func (t *Table) at(values []float64, item, component float64) float64 {
	i, j := int(item), int(component)
	if float64(i) != item || float64(j) != component || uint(i) >= uint(t.Items) || uint(j) >= uint(t.Width) {
		return math.NaN()
	}
	return values[t.Offset+i*t.Stride+j]
}
