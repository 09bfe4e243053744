// Package checkpoint keeps what a job needs in order to go on: its cells, their
// states between two rounds, and its results.
//
// Each is a blob with a [Name], which never changes once written. A node's
// [Store] holds blobs on its disk and serves them, and [Replicas] writes a blob
// to several stores and reads it from any. The blobs that carry one [Manifest]
// are a checkpoint, which counts once raft has committed that manifest.
package checkpoint
