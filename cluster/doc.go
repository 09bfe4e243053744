// Package cluster runs jobs on several nodes, and keeps them running when nodes fail.
//
// Every [Node] is the same: a NATS server, a pool of actors, a store of blobs and
// a raft member. All of them send heartbeats and follow the replicated state of
// package state, and each starts and stops its shares of jobs as that state says.
// The raft leader is also the controller: it admits nodes, declares them lost,
// places jobs, holds the ledgers and answers each [Client].
package cluster
