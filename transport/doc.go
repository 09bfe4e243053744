// Package transport connects the nodes of a cluster, and its clients, through NATS.
//
// Each node embeds a [Server] that is meshed with the others. Core NATS drops
// messages in silence, so nothing here relies on one arriving: an [Endpoint] is
// a request that is asked again until it is answered, and an [Exchange] carries
// ordered streams of messages of any size. Every listener demands mutual TLS
// with the cluster's [Credentials].
package transport
