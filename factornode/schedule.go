package factornode

import (
	"slices"
	"strings"
)

// Use is a factor in the polarity in which a schedule asks it.
type Use struct {
	Factor   FactorID
	Polarity Polarity
}

// Schedule orders the factors of a part so that each is asked in a polarity that it
// answers. Its observed channels are clamped or come from earlier factors, and it
// gives the unobserved ones their values. answers lists the polarities of a group
// with that many channels, the usual one first.
//
// Factors that only weigh come as early as they can, and others stay close to their
// inputs. An error names a factor and the polarity that it cannot answer.
func (p Part) Schedule(answers func(group *Group, channels int) []Polarity) ([]Use, error) {
	s := newScheduler(p, answers)
	for i := len(p.Factors) - 1; i >= 0; i-- {
		s.offer(int32(i))
	}
	uses := make([]Use, 0, len(p.Factors))
	for i, found := s.next(); found; i, found = s.next() {
		polarity, _ := s.fit(i)
		if polarity == nil || s.done[i] {
			continue
		}
		s.done[i], uses = true, append(uses, Use{Factor: p.Factors[i], Polarity: polarity})
		for _, v := range p.Graph.Scope(p.Factors[i]) {
			s.learn(v)
		}
	}
	if len(uses) < len(p.Factors) {
		return nil, s.refusal()
	}
	if loose := slices.DeleteFunc(slices.Clone(p.Variables), func(v Var) bool { return !s.unknown[v] }); len(loose) > 0 {
		return nil, Errorf(NoAnswer, "no factor gives {variables} a value").WithVariables(loose...)
	}
	return uses, nil
}

type scheduler struct {
	Part
	// answers and done go by the place of a factor in the part.
	answers [][]Polarity
	done    []bool
	// unknown, users and owner go by variable. The owner is 1 + the place of the one-way factor that must give it.
	unknown []bool
	users   [][]int32
	owner   []int32
	// ready has stacks of factors that only weigh, that are in their usual polarity, and that are in another.
	ready [3][]int32
}

func newScheduler(p Part, answers func(*Group, int) []Polarity) *scheduler {
	s := &scheduler{
		Part: p, answers: make([][]Polarity, len(p.Factors)), done: make([]bool, len(p.Factors)),
		unknown: make([]bool, len(p.Spaces)), users: make([][]int32, len(p.Spaces)), owner: make([]int32, len(p.Spaces)),
	}
	for _, v := range p.Variables {
		s.unknown[v] = true
	}
	var last *Group
	for i, f := range p.Factors {
		group, index := p.Graph.Locate(f)
		scope := group.Scopes.Of(index)
		if group == last && group.Scopes.Starts == nil {
			s.answers[i] = s.answers[i-1]
		} else {
			s.answers[i], last = answers(group, len(scope)), group
		}
		for channel, v := range scope {
			s.users[v] = append(s.users[v], int32(i))
			if len(s.answers[i]) == 1 && s.answers[i][0][channel].Stance != Observed && s.owner[v] == 0 {
				s.owner[v] = int32(i) + 1
			}
		}
	}
	return s
}

// fit returns the polarity that observes just what is known, if the factor answers it, and its stack.
func (s *scheduler) fit(i int32) (polarity Polarity, stack int) {
	scope := s.Graph.Scope(s.Factors[i])
	if slices.ContainsFunc(scope, func(v Var) bool { return s.unknown[v] && s.owner[v] != 0 && s.owner[v] != i+1 }) {
		return nil, 0
	}
	for rank, polarity := range s.answers[i] {
		if slices.EqualFunc(polarity, scope, func(port Port, v Var) bool { return s.unknown[v] == (port.Stance != Observed) }) {
			if !slices.ContainsFunc(scope, func(v Var) bool { return s.unknown[v] }) {
				return polarity, 0
			}
			return polarity, min(1+rank, 2)
		}
	}
	return nil, 0
}

func (s *scheduler) offer(i int32) {
	if polarity, stack := s.fit(i); polarity != nil && !s.done[i] {
		s.ready[stack] = append(s.ready[stack], i)
	}
}

func (s *scheduler) next() (i int32, found bool) {
	for rank, stack := range s.ready {
		if last := len(stack) - 1; last >= 0 {
			s.ready[rank] = stack[:last]
			return stack[last], true
		}
	}
	return 0, false
}

func (s *scheduler) learn(v Var) {
	if s.unknown[v] {
		s.unknown[v] = false
		for _, i := range slices.Backward(s.users[v]) {
			s.offer(i)
		}
	}
}

// refusal blames the factor with the fewest polarities among those that are left.
func (s *scheduler) refusal() *Error {
	blamed := slices.Index(s.done, false)
	for i, done := range s.done {
		if !done && len(s.answers[i]) < len(s.answers[blamed]) {
			blamed = i
		}
	}
	f := s.Factors[blamed]
	var unknown []int
	for channel, v := range s.Graph.Scope(f) {
		if s.unknown[v] {
			unknown = append(unknown, channel)
		}
	}
	channels, answered := s.Graph.Channels(f), []string{"none under this method"}
	for i, polarity := range s.answers[blamed] {
		answered = append(answered[:i], polarity.Describe(channels))
	}
	return Errorf(NoAnswer, "{factors} cannot answer the polarity %s, which the graph asks of it; it answers %s",
		Toward(len(channels), unknown...).Describe(channels), strings.Join(answered, " or ")).WithFactors(f)
}
