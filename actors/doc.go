// Package actors hosts the cells and the driver of a job in protoactor actors.
// It knows no family of model and no network.
//
// A [Pool] has the threads. A [Site] is the share of one job's cells that a
// process holds, with an actor for each, and one site also has the job's
// [Conductor], the actor of its driver. What leaves a site goes through its
// [Outside]. [Pool.Run] is a job with a single site; a cluster connects several.
package actors
