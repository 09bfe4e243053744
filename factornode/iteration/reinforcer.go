package iteration

import "github.com/lent-inference/lent/factornode/codec"

// reinforcer makes one good assignment of messages that do not settle. Each variable's
// belief is fed back into its prior, more with every sweep, until no state changes any more.
type reinforcer struct {
	// sweeps is the length of that ramp, or 0 where there is to be none, and done counts those taken.
	sweeps, done int64
	damping      float64
	// oscillated tells that messages ever did, and improvedAt is the sweep of the best assessment.
	oscillated bool
	improvedAt int64
}

func newReinforcer(method Method, limit int64) reinforcer {
	const least, most = 32, 1024
	if sweeps := min(limit/2, most); method.KeepBest && sweeps >= least {
		return reinforcer{sweeps: sweeps, damping: method.Damping}
	}
	return reinforcer{}
}

func (r *reinforcer) active() bool { return r.done > 0 }

func (r *reinforcer) power() float64 { return float64(r.done) / float64(r.sweeps) }

// reinforces tells whether the next sweep does. That starts when the sweeps left are just enough, or when more plain ones seem to be in vain.
func (d *driver) reinforces() bool {
	const fruitless = 512
	r := &d.reinforcer
	if !r.active() {
		left := d.limit - d.status.Sweeps
		if r.sweeps == 0 || !r.oscillated || left > r.sweeps && d.status.Sweeps < r.improvedAt+fruitless {
			return false
		}
		r.sweeps = min(r.sweeps, left)
	}
	if d.relaxer.active {
		d.relaxer.active = false
		d.order(opGather)
	}
	r.done++
	return true
}

func (d *driver) reinforced() {
	r := &d.reinforcer
	if d.status.Progress = max(d.status.Progress, float64(r.done)/float64(r.sweeps)); r.done == r.sweeps {
		d.end("the messages oscillate, so they were reinforced until they gave one assignment")
	}
}

func (r *reinforcer) Code(c *codec.Codec) {
	codec.Number(c, &r.sweeps, &r.done, &r.improvedAt)
	codec.Number(c, &r.damping)
	c.Bool(&r.oscillated)
}
