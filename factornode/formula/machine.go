package formula

import (
	"math"
	"slices"
	"sync"

	"github.com/lent-inference/lent/internal/kernel"
)

// Machine has the registers of one run of a program: a column for each, with a lane for each row.
type Machine struct {
	program   *Program
	lanes     int
	registers []float64
}

var machines = sync.Pool{New: func() any { return &Machine{} }}

// Borrow returns a machine for one goroutine. Release it after use.
func (p *Program) Borrow() *Machine {
	// Blocks are long enough to hide the cost of an instruction, and short enough to stay in the cache.
	const mostLanes, leastLanes, cachedNumbers = 256, 8, 32 << 10
	m := machines.Get().(*Machine)
	m.program, m.lanes = p, max(leastLanes, min(mostLanes, cachedNumbers/max(int(p.registers), 1)&^7))
	m.registers = slices.Grow(m.registers[:0], m.Stride()*int(p.registers))[:m.Stride()*int(p.registers)]
	return m
}

// Release ends the use of m and of its columns.
func (m *Machine) Release() {
	m.program = nil
	machines.Put(m)
}

// Lanes is the most rows of one run.
func (m *Machine) Lanes() int { return m.lanes }

// Stride is the distance between two columns. Its extra line keeps them in different sets of the cache.
func (m *Machine) Stride() int { return m.lanes + 8 }

func (m *Machine) register(r int32) []float64 { return m.registers[int(r)*m.Stride():][:m.lanes] }

// Outputs returns the columns of all outputs, a Stride apart.
func (m *Machine) Outputs() []float64 { return m.registers[int(m.program.inputs)*m.Stride():] }

// Input returns the column of an input, to be filled. A run leaves it as it is.
func (m *Machine) Input(i int) []float64 { return m.register(int32(i)) }

// Output returns the column of an output of the last run.
func (m *Machine) Output(i int) []float64 { return m.register(m.program.inputs + int32(i)) }

// Drain copies the first outputs of so many lanes into rows that are width apart.
func (m *Machine) Drain(rows []float64, outputs, lanes, width int) {
	for column := range outputs {
		for lane, x := range m.Output(column)[:lanes] {
			rows[lane*width+column] = x
		}
	}
}

// Run computes the first rows lanes. The tables that have no values of their own are views of given.
func (m *Machine) Run(rows int, given []float64) {
	stride, registers := m.Stride(), m.registers
	for i := range m.program.instructions {
		in := &m.program.instructions[i]
		dst, a, b := registers[int(in.dst)*stride:][:rows], registers[int(in.a)*stride:][:rows], registers[int(max(in.b, 0))*stride:][:rows]
		switch in.op {
		case Constant:
			if clear(dst); in.value != 0 {
				kernel.Shift(dst, dst, in.value)
			}
		case Add:
			kernel.Add(dst, a, b)
		case Sub:
			kernel.Sub(dst, a, b)
		case Mul:
			kernel.Mul(dst, a, b)
		case scale:
			kernel.Scale(dst, a, in.value)
		case shift:
			kernel.Shift(dst, a, in.value)
		case Entry:
			m.program.tables[in.id].gather(dst, a, b, in, given)
		case Call:
			m.program.functions[in.id](dst, a, b)
		case Power:
			power(dst, a, in.value)
		case Exp, Log:
			elementary(in.op, dst, a)
		case Select:
			choose(dst, a, b, m.register(in.c)[:rows])
		default:
			apply(in.op, dst, a, b)
		}
	}
}

func (t *Table) gather(dst, items, components []float64, in *instruction, given []float64) {
	if t.Values != nil {
		given = t.Values
	}
	if in.b >= 0 || !(in.value >= 0 && in.value < float64(t.Width)) {
		for i := range dst {
			component := in.value
			if in.b >= 0 {
				component = components[i]
			}
			dst[i] = t.at(given, items[i], component)
		}
		return
	}
	offset, stride, count := t.Offset+int(in.value), t.Stride, uint(t.Items)
	for i, item := range items[:len(dst)] {
		if at := int(item); float64(at) == item && uint(at) < count {
			dst[i] = given[offset+at*stride]
		} else {
			dst[i] = math.NaN()
		}
	}
}

func power(dst, a []float64, exponent float64) {
	a = a[:len(dst)]
	switch exponent {
	case 2:
		kernel.Mul(dst, a, a)
	case -1:
		for i, x := range a {
			dst[i] = 1 / x
		}
	case -2:
		for i, x := range a {
			dst[i] = 1 / (x * x)
		}
	case 0.5:
		for i, x := range a {
			dst[i] = math.Sqrt(x)
		}
	default:
		for i, x := range a {
			dst[i] = math.Pow(x, exponent)
		}
	}
}

// elementary gives the kernels' results, but outside the range that they promise.
func elementary(op Op, dst, a []float64) {
	least := -math.MaxFloat64
	if op == Log {
		least = 0
		kernel.Log(dst, a)
	} else {
		kernel.Exp(dst, a)
	}
	for i, x := range a[:len(dst)] {
		if !(x >= least && x <= math.MaxFloat64) {
			dst[i] = unary[op](x)
		}
	}
}

func choose(dst, conditions, yes, no []float64) {
	for i, condition := range conditions {
		// Integers are chosen without a branch, which data would mispredict.
		chosen, other := math.Float64bits(yes[i]), math.Float64bits(no[i])
		if math.Float64bits(condition)<<1 == 0 {
			chosen = other
		}
		dst[i] = math.Float64frombits(chosen)
	}
}

func apply(op Op, dst, a, b []float64) {
	a, b = a[:len(dst)], b[:len(dst)]
	switch {
	case op == Div:
		for i, x := range a {
			dst[i] = x / b[i]
		}
	case op == Weigh:
		for i, x := range a {
			dst[i] = weigh(x, b[i])
		}
	case op == Less:
		for i, x := range a {
			dst[i] = truth(x < b[i])
		}
	case op == Equal:
		for i, x := range a {
			dst[i] = truth(x == b[i])
		}
	case op == Missing:
		for i, x := range a {
			dst[i] = truth(math.IsNaN(x))
		}
	case op.operands() == 1:
		for i, x := range a {
			dst[i] = unary[op](x)
		}
	default:
		for i, x := range a {
			dst[i] = binary[op](x, b[i])
		}
	}
}

// Count fills dst with one digit of the numbers from first on: (number / stride) % size.
func Count(dst []float64, first, stride, size int) {
	digit, left := first/stride%size, stride-first%stride
	for i := range dst {
		dst[i] = float64(digit)
		if left--; left == 0 {
			if left, digit = stride, digit+1; digit == size {
				digit = 0
			}
		}
	}
}
