package lent

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"runtime/debug"

	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/transport"
)

// Address is the HOST:PORT of a node.
type Address = transport.Address

// NodeConfig describes a node, as the flags of lent-node do. The zero value is a
// cluster of one on loopback, with its data and credentials in ~/.lent.
type NodeConfig = cluster.Config

// Serve runs a node until ctx ends. The node can host every kind of factor that is
// registered in this program. Credentials is the path of a node.pem, or empty for the user's own.
func Serve(ctx context.Context, credentials string, config NodeConfig) (err error) {
	home, homeErr := cluster.Home()
	if homeErr != nil && (config.Data == "" || credentials == "") {
		return homeErr
	}
	config.Data = cmp.Or(config.Data, filepath.Join(home, "data"))
	// The rest is for the system, and for the copies of states that a checkpoint makes.
	config.Memory = cmp.Or(config.Memory, min(machineMemory(), float64(debug.SetMemoryLimit(-1)))*3/4)
	config.Credentials, err = cluster.LoadCredentials(credentials, transport.Node)
	if errors.Is(err, cluster.ErrNoCredentials) {
		if len(config.Peers)+len(config.Join) > 0 {
			return badOption("credentials", "the node.pem that `lent-ctl init DIR` made for this cluster", "none")
		}
		if err = cluster.Init(home); err == nil {
			config.Credentials, err = cluster.LoadCredentials("", transport.Node)
		}
	}
	if err != nil {
		return err
	}
	return cluster.Serve(ctx, config)
}
