package plan

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/order"
)

// approximateTables plans tables that are not to be eliminated. Under --method
// auto, exact is what elimination would have taken.
func approximateTables(part factornode.Part, exact order.TableSize, _ factornode.Options, _ factornode.Runner) (factornode.Stage, error) {
	return factornode.Stage{}, factornode.Errorf(factornode.NoAnswer, "no method can take {variables}, of width %d", exact.Width).WithVariables(part.Variables...)
}
