package kindtest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/manifold"
)

// Check returns an error for the first law of the contract that a batch breaks, for
// whichever capabilities it has. All its factors have the given channels. Slots has the
// graph's parameters, for a kind that reads any. Give it a few factors that differ.
//
//   - The kind is registered, has some capability, and accepts its own factors.
//   - A batch that is read back from bytes, or that Select made, acts as the original does.
//   - Tables have a valid weight for each joint state, and messages agree with them.
//   - Jacobians and cotangents agree with finite differences, and a Linear residual is linear.
//   - A sampler sets its output alone, within its space, and the same for the same seed.
//   - A scalarisation is 0 at 0, and Linear only if it is.
func Check(batch factornode.Batch, channels factornode.Signature, slots ...float64) (err error) {
	defer factornode.Recover(&err)
	k := subject{Batch: batch, channels: channels, slots: slots}.tuned()
	for factor := range batch.Len() {
		if err := batch.Check(factor, channels); err != nil {
			return fmt.Errorf("factor %d refuses its channels: %w", factor, err)
		}
	}
	if batch.Len() == 0 || len(k.behaviour(0)) == 0 {
		return errors.New("expected at least one factor, and a capability that some method can use")
	}
	for _, law := range []func() error{k.survivesBytes, k.survivesSelection, k.tables, k.samples, k.residuals, k.cotangents, k.scalarisation} {
		if err := law(); err != nil {
			return fmt.Errorf("the kind %q: %w", batch.Kind(), err)
		}
	}
	return nil
}

type subject struct {
	factornode.Batch
	channels factornode.Signature
	slots    []float64
}

func (k subject) tuned() subject {
	if kind, attentive := k.Batch.(factornode.Attentive); attentive {
		kind.Tune(k.slots)
	}
	return k
}

// point returns a value for each channel, the same for the same seed.
func (k subject) point(seed uint64) (point []float64) {
	random := rand.New(rand.NewPCG(seed, 1))
	for _, space := range k.channels {
		if space.IsDiscrete() {
			point = append(point, float64(random.IntN(int(space.Size))))
		} else {
			point = manifold.AppendCoordinates(point, space, normals(int(space.Size), random))
		}
	}
	return point
}

func normals(count int, random *rand.Rand) []float64 {
	numbers := make([]float64, count)
	for i := range numbers {
		numbers[i] = random.NormFloat64()
	}
	return numbers
}

// behaviour lists all that a factor gives at some fixed points.
func (k subject) behaviour(factor int) (numbers []float64) {
	if kind, is := k.Batch.(factornode.Tabular); is {
		numbers = append(numbers, (&factornode.Group{Batch: kind}).Weights(factor, k.channels).Logs...)
	}
	if kind := factornode.AsMessaging(k.Batch); kind != nil {
		numbers = append(numbers, slices.Concat(k.messages(kind, factor, belief.Sum)...)...)
	}
	if kind, is := k.Batch.(factornode.Clamping); is {
		numbers = append(numbers, kind.Value(factor)...)
	}
	if kind, is := k.Batch.(factornode.Quadratic); is {
		numbers = append(numbers, kind.Entries()[factor])
	}
	for seed := range uint64(4) {
		point := k.point(seed)
		if kind, is := k.Batch.(factornode.Residual); is {
			residual := make([]float64, kind.Rows())
			kind.Linearise(factor, factor+1, point, residual, nil)
			numbers = append(append(numbers, residual...), kind.LogNormaliser(factor))
		}
		if kind, is := k.Batch.(factornode.Scoring); is {
			numbers = append(numbers, kind.LogDensity(factor, point))
		}
		if kind, is := k.Batch.(factornode.Differentiable); is {
			numbers = append(numbers, kind.Tape().Forward(k.pass(int32(factor)), point)...)
		}
		if kind, is := k.Batch.(factornode.Generative); is {
			kind.Sample(factor, rand.New(rand.NewPCG(seed, 2)), point)
			numbers = append(numbers, point...)
		}
	}
	return numbers
}

func (k subject) pass(factors ...int32) *factornode.Pass {
	return &factornode.Pass{Runner: factornode.Serial{}, Factors: factors, Slots: k.slots}
}

// actsAs returns an error unless each factor of other acts as the one of k that it stands for.
func (k subject) actsAs(other factornode.Batch, factors []int32) error {
	if other.Len() != len(factors) {
		return fmt.Errorf("it has %d factors, expected %d", other.Len(), len(factors))
	}
	copied := subject{Batch: other, channels: k.channels, slots: k.slots}.tuned()
	for i, factor := range factors {
		if got, want := copied.behaviour(i), k.behaviour(int(factor)); !floats.Same(got, want) {
			return fmt.Errorf("factor %d gives %.4g, and gave %.4g", factor, got[:min(len(got), 8)], want[:min(len(want), 8)])
		}
	}
	return nil
}

func (k subject) all() (factors []int32) {
	for factor := range int32(k.Len()) {
		factors = append(factors, factor)
	}
	return factors
}

func (k subject) survivesBytes() error {
	coded := func(batch *factornode.Batch) codec.Func {
		return func(c *codec.Codec) { factornode.Kinds.Code(batch, c) }
	}
	var back factornode.Batch
	data := codec.Marshal(coded(&k.Batch))
	err := codec.Unmarshal(data, coded(&back))
	if err == nil && !bytes.Equal(codec.Marshal(coded(&back)), data) {
		err = errors.New("its bytes are others")
	} else if err == nil {
		err = k.actsAs(back, k.all())
	}
	if err != nil {
		return fmt.Errorf("after it is written and read back: %w", err)
	}
	return nil
}

func (k subject) survivesSelection() error {
	backwards := k.all()
	slices.Reverse(backwards)
	for _, factors := range [][]int32{backwards, backwards[:1]} {
		if err := k.actsAs(k.Select(factors), factors); err != nil {
			return fmt.Errorf("after Select(%v): %w", factors, err)
		}
	}
	return nil
}

// incoming is the weight that the belief on a channel gives a state.
func incoming(channel, state int) float64 { return 1 / float64(1+(channel+2*state)%3) }

func (k subject) messages(kind factornode.Messaging, factor int, at belief.Temperature) (messages [][]float64) {
	tile := factornode.Tile{First: factor, Count: 1, Temperature: at}
	for channel, space := range k.channels {
		in, out := make([]float64, space.Size), make([]float64, space.Size)
		for state := range in {
			in[state] = incoming(channel, state)
		}
		messages, tile.In, tile.Out = append(messages, out), append(tile.In, slices.Collect(slices.Chunk(in, 1))), append(tile.Out, slices.Collect(slices.Chunk(out, 1)))
	}
	kind.Messages(&tile)
	return messages
}

func (k subject) tables() error {
	if _, tabular := k.Batch.(factornode.Tabular); !tabular {
		return nil
	}
	for factor := range k.Len() {
		weights := (&factornode.Group{Batch: k.Batch}).Weights(factor, k.channels)
		table := k.Batch.(factornode.Tabular).Table(factor, make([]float64, len(weights.Logs)))
		if slices.ContainsFunc(table.Values, func(x float64) bool { return !(x <= math.MaxFloat64) || x < 0 && !table.Logs }) {
			return fmt.Errorf("factor %d has a weight that is negative, infinite or not a number", factor)
		}
		if kind := factornode.AsMessaging(k.Batch); kind != nil {
			for _, at := range []belief.Temperature{belief.Sum, belief.Max} {
				got, want := slices.Concat(k.messages(kind, factor, at)...), slices.Concat(enumerate(weights, at)...)
				if !floats.EqualApprox(got, want, 1e-9) {
					return fmt.Errorf("factor %d has the messages %.4g at %v, and its table gives %.4g", factor, got, at, want)
				}
			}
		}
	}
	return nil
}

func enumerate(weights belief.Discrete, at belief.Temperature) (messages [][]float64) {
	point := make([]float64, len(weights.Shape))
	for channel, states := range weights.Shape {
		messages = append(messages, make([]float64, states))
		for entry, log := range weights.Logs {
			weights.States(point, entry)
			for other, state := range point {
				log += math.Log(incoming(other, int(state))) * float64(min(1, (other-channel)*(other-channel)))
			}
			total := &messages[channel][int(point[channel])]
			*total = math.Exp(at.Pool(math.Log(*total), log))
		}
	}
	return messages
}

func (k subject) samples() error {
	kind, generative := k.Batch.(factornode.Generative)
	if !generative {
		return nil
	}
	output := factornode.OutputOf(kind)
	if output < 0 || output >= len(k.channels) {
		return errors.New("it has a sampler and no output channel")
	}
	first, space := k.channels[:output].Coordinates(), k.channels[output]
	for seed := range uint64(64) {
		factor, point, again := int(seed)%k.Len(), k.point(seed), k.point(seed)
		kind.Sample(factor, rand.New(rand.NewPCG(seed, 3)), point)
		kind.Sample(factor, rand.New(rand.NewPCG(seed, 3)), again)
		given, state := k.point(seed), point[first]
		switch copy(given[first:], point[first:][:space.Coordinates()]); {
		case !floats.Same(point, again):
			return errors.New("its sampler draws from another source than the one that it is given")
		case !floats.Same(point, given):
			return errors.New("its sampler changes an input")
		case space.IsDiscrete() && (state != math.Trunc(state) || state < 0 || state >= float64(space.Size)):
			return fmt.Errorf("its sampler gave %v, which is no state of %v", state, space)
		}
	}
	return nil
}

func (k subject) residuals() error {
	kind, residual := k.Batch.(factornode.Residual)
	if !residual {
		return nil
	}
	var slopes [2][]float64
	for seed := range slopes {
		points := Points(kind, rand.New(rand.NewPCG(uint64(seed), 4)))
		if err := Jacobians(kind, points); err != nil {
			return err
		}
		slopes[seed] = make([]float64, k.Len()*kind.Rows()*k.channels.Freedoms())
		kind.Linearise(0, k.Len(), points, make([]float64, k.Len()*kind.Rows()), slopes[seed])
	}
	if kind.Linear() && !floats.EqualApprox(slopes[0], slopes[1], 1e-12) {
		return errors.New("it says that it is linear, and its Jacobian depends on the point")
	}
	return nil
}

func (k subject) scalarisation() error {
	kind, scalarised := k.Batch.(factornode.Scalarised)
	width := 1
	switch sized := k.Batch.(type) {
	case factornode.Residual:
		width = sized.Rows()
	case factornode.Loss:
		width = sized.Outputs()
	}
	if !scalarised {
		return nil
	}
	s, vector := kind.Scalarisation(), normals(width, rand.New(rand.NewPCG(1, 5)))
	once := s.Apply(vector)
	if floats.Scale(2, vector); s.Apply(make([]float64, width)) != 0 || s.Linear() && math.Abs(s.Apply(vector)-2*once) > 1e-9*math.Abs(once) {
		return errors.New("its scalarisation is not 0 at 0, or says that it is linear and is not")
	}
	return nil
}
