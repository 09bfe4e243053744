package transport

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
)

// ReserveLoopback finds a loopback address whose four ports are free. Until the
// claim is closed no other caller, in any process, is given the same address.
func ReserveLoopback() (address Address, claim io.Closer, err error) {
	// These lie below the ports that systems give to outgoing connections.
	const first, blocks, blockSize = 20000, 2400, 5
	for range 100 {
		address = Address(fmt.Sprintf("127.0.0.1:%d", first+blockSize*rand.IntN(blocks)))
		if claim, err = net.Listen("tcp", address.At(HTTPPort+1)); err != nil {
			continue
		}
		if err = address.checkFree(); err == nil {
			return address, claim, nil
		}
		err = errors.Join(err, claim.Close())
	}
	return "", nil, fmt.Errorf("no free ports on loopback: %w", err)
}

// checkFree returns an error if one of the node's ports cannot be bound.
func (a Address) checkFree() error {
	for port := range HTTPPort + 1 {
		listener, err := net.Listen("tcp", a.At(port))
		if err != nil {
			return err
		}
		if err := listener.Close(); err != nil {
			return err
		}
	}
	return nil
}
