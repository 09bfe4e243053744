package result

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/energy"
)

// Rankings has the factors that cost most and the edges with the largest defects, by name, largest first.
type Rankings struct {
	Costliest []Cost   `json:"costliest_factors"`
	Defects   []Defect `json:"largest_defects"`
}

// Cost is what a factor paid: its loss plus its gap.
type Cost struct {
	Factor    string   `json:"factor"`
	Kind      string   `json:"kind"`
	Variables []string `json:"variables"`
	// Cost is nil if it is infinite.
	Cost *float64 `json:"cost"`
}

// Defect is the chain-rule defect of one edge.
type Defect struct {
	Factor   string   `json:"factor"`
	Channel  string   `json:"channel"`
	Variable string   `json:"variable"`
	Defect   *float64 `json:"defect"`
}

// Rank names the rankings of an entry of g, which may be an outline.
func Rank(g *factornode.Graph, entry *energy.Entry) Rankings {
	rankings := Rankings{Costliest: []Cost{}, Defects: []Defect{}}
	for _, item := range entry.Costliest {
		f := factornode.FactorID(item.Factor)
		group, _ := g.Locate(f)
		cost := Cost{Factor: g.FactorName(f), Kind: group.KindName(), Variables: []string{}, Cost: finite(item.Amount)}
		for _, v := range g.Scope(f) {
			cost.Variables = append(cost.Variables, g.VariableName(v))
		}
		rankings.Costliest = append(rankings.Costliest, cost)
	}
	for _, item := range entry.Defects {
		f := factornode.FactorID(item.Factor)
		rankings.Defects = append(rankings.Defects, Defect{
			Factor: g.FactorName(f), Channel: g.ChannelName(f, int(item.Channel)),
			Variable: g.VariableName(g.Scope(f)[item.Channel]), Defect: finite(item.Amount),
		})
	}
	return rankings
}
